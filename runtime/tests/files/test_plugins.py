"""Finding plug-ins, and refusing those that do not fit."""

import uuid

import pytest

import tensorlet as tl
from tensorlet import errors
from tensorlet.io import gfile


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution whose entry point is a class with some body, and returns its scheme."""

    def install(body):
        name = f"p{uuid.uuid4().hex}"
        (tmp_path / f"{name}.py").write_text(
            f"import tensorlet as tl\nclass Plugin(tl.io.FileSystem):\n {body}\n"
        )
        info = tmp_path / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[tensorlet.filesystems]\n{name} = {name}:Plugin\n")
        monkeypatch.syspath_prepend(tmp_path)
        return name

    return install


def test_an_entry_point_serves_its_scheme_and_what_it_lacks_is_unimplemented(install):
    scheme = install("interface_version = 1\n def stat(self, path): return tl.io.FileStatistics(len(path))")
    assert gfile.stat(f"{scheme.upper()}://a").length == len(scheme) + 4
    with pytest.raises(errors.UnimplementedError, match="Plugin does not implement get_children"):
        gfile.listdir(f"{scheme}://a")


@pytest.mark.parametrize(
    ("body", "reason"),
    [("interface_version = 2", "version 2"), ("pass", "no interface_version"), ("1 / 0", "ZeroDivision")],
)
def test_an_unfit_plugin_is_refused_by_name(install, body, reason):
    scheme = install(body)
    with pytest.raises(errors.FailedPreconditionError, match=f"{scheme}:Plugin.*{reason}"):
        gfile.exists(f"{scheme}://a")


def test_a_scheme_needs_exactly_one_plugin():
    with pytest.raises(errors.UnimplementedError, match="nosuch://"):
        gfile.exists("nosuch://a")
    with pytest.raises(errors.AlreadyExistsError):
        tl.io.register_filesystem("ram", tl.io.MemoryFileSystem())


def test_files_are_copied_but_not_renamed_between_file_systems(tmp_path):
    (tmp_path / "a").write_text("x")
    with pytest.raises(errors.UnimplementedError, match="use copy"):
        gfile.rename(tmp_path / "a", "ram://crossing")
    gfile.copy(tmp_path / "a", "ram://crossing", overwrite=True)
    assert gfile.GFile("ram://crossing").read() == "x"


def test_a_file_url_names_a_local_file(tmp_path):
    (tmp_path / "f").write_text("x")
    assert gfile.GFile(f"file:///{tmp_path.as_posix().lstrip('/')}/f").read() == "x"


def test_rmtree_removes_a_link_and_not_what_it_points_to(tmp_path, link):
    for name in ("kept", "doomed"):
        (tmp_path / name).mkdir()
    (tmp_path / "kept/f").touch()
    link(tmp_path / "doomed/link", tmp_path / "kept")
    gfile.rmtree(tmp_path / "doomed")
    assert [path.name for path in tmp_path.rglob("*")] == ["kept", "f"]


def test_stat_and_random_access_suffice_to_load_a_model(install):
    scheme = install(
        """interface_version = 1
 ram = tl.io.get_filesystem("ram://")
 stat, new_random_access_file = ram.stat, ram.new_random_access_file"""
    )
    w = tl.Variable(4.0, name="w")
    tl.saved_model.save(tl.function(lambda: w + 1), f"ram://{scheme}")
    assert tl.saved_model.load(f"{scheme}://{scheme}").signatures["serving_default"]()["output_0"] == 5
    assert tl.train.list_variables(f"{scheme}://{scheme}") == [("w", [])]
