"""The `files` check."""

import pytest

CONFLICT = "".join(f"{line}\r\n" for line in ["a", "<" * 7 + " HEAD", "b", "=" * 7, "c", ">" * 7 + " work"])


@pytest.mark.posix("it makes files with names that Windows refuses")
def test_names_that_break_a_checkout(project, check):
    bad = ["aux.py", "a/COM1.tar.gz", "what?.txt", "dot./x", "a/b:c"]
    twins = ["README", "Readme", "Docs/a", "docs/b", "docs/c", "e\u0301", "\u00e9"]
    project.write(dict.fromkeys([*bad, *twins, "auxiliary.py", "com10", ".hidden"], ""))
    found = check("files", expect=1)
    assert {path for path, _ in found.places} == {*bad, "README", "Docs/a", "e\u0301"}
    assert "Docs collides with docs" in found.text


def test_conflict_markers_but_no_underlines_or_binary_files(project, check):
    project.write({"a.txt": CONFLICT.encode(), "left.txt": "\n\n" + ">" * 7 + " x\n"})
    titles = "".join(f"Heading\n{sign * 7}\n" for sign in "=><")
    project.write({"bare.txt": "".join(f"{sign * 7}\n" for sign in "<=>")})
    project.write({"title.rst": titles + ">" * 20, "data": b"\0\n" + CONFLICT.encode()})
    assert check("files", expect=1).places == [("a.txt", 2), ("bare.txt", 1), ("left.txt", 3)]


def test_large_files_unless_ignored_or_in_lfs(project, check):
    project.commit().write(dict.fromkeys(["big.bin", "data/big.bin", "model.h5"], b"x" * 2049))
    project.write({"edge.bin": b"x" * 2048, ".gitattributes": "*.h5 filter=lfs\n"})
    found = check("files", settings="{max_size: 2k, ignore: [data/]}", expect=1)
    assert found.places == [("big.bin", 1)]


def test_relative_links_reach_their_files_and_headings(project, check):
    good = """\
        ---
        title: "[z](no)"
        ---
        # The `x_y` Part, again!
        ## Twice
        ## Twice
        [a](../README.md) [b](<a b.png>) [c](a%20b.png?raw=1) [d](../docs/)
        [e](#the-x_y-part-again) [f](#twice-1)
        [g](https://example.invalid/x) [h](mailto:x) [i](../../issues)
        $f[0](x)$ [m](#user-content-twice) [n](../README.md#L1C2-L3C4) [o](..#readme)
        then <a id="own"></a> [j](#own) `[k](no)`[^1]

            [l](no)

        [^1]: Note
        """
    bad = "one\ntwo [a](gone.md)\n\n| h |\n| - |\n| ![b](docs/A%20B.png) |\n\n"
    bad += "[c][ref] [d](docs/good.md#twise)\n"
    bad += '\n<p>\n<img src="gone.png" srcset="dark.png 2x">\n</p>\n\n[ref]: ignored.txt\n'
    project.write({"docs/good.md": good, "docs/a b.png": "", "ignored.txt": "", ".gitignore": "ignored.txt"})
    project.write({"README.md": b"\xef\xbb\xbf" + bad.replace("\n", "\r\n").encode()})
    found = check("files", expect=1)
    assert found.places == [("README.md", line) for line in (2, 6, 8, 8, 11, 11)]
    assert "did you mean docs/a b.png?" in found.text
    assert "did you mean #twice?" in found.text


@pytest.mark.posix("it makes files with names that Windows refuses")
def test_only_what_the_branch_broke_is_found(project, check, branch):
    project.write({"old.md": "[a](never.md)\n[b](page.md)\n", "page.md": "", "nul": "", "NAME": ""})
    branch().write({"name": ""}).git("rm", "--quiet", "page.md")
    assert check("files", expect=1).places == [("name", 1), ("old.md", 2)]
