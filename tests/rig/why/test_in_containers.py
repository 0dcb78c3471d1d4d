"""`env`, `why` and `repro` on a real engine."""

CHECK = "import os\nassert os.environ.get('TZ') != 'Mars'"


def dockerfile(project, base, zone):
    project.write({"ci/image/Dockerfile": f"FROM {base}\nLABEL diagnosis={project.root}\nENV TZ={zone}\n"})


def test_a_cell_is_dumped_inside_its_container_and_a_new_image_is_blamed(project, docker_image, why):
    project.script(CHECK, "executor: docker\nimage: ci/image/Dockerfile")
    dockerfile(project, docker_image, "Venus")
    good = project.test().cell["image"]
    project.commit()
    dump = project.run("env", project.cell, "--json", env={"TZ": "UTC"}).json
    assert (dump["variables"]["TZ"], dump["outside"]["variables"]["TZ"]) == ("Venus", "UTC")
    assert (dump["cell"]["images"], dump["packages"]) == ({"ci/image/Dockerfile": good}, {})
    assert dump["python"]["version"].startswith(project.python)
    dockerfile(project, docker_image, "Mars")
    bad = project.test(expect=1).cell["image"]
    answer = why()
    (culprit,) = answer["culprits"]
    assert (culprit["kind"], culprit["good"], culprit["bad"]) == ("image", good, bad)
    assert [item["name"] for item in why("--good", "HEAD", expect=1)["unproven"]] == ["ci/image/Dockerfile"]
    project.script(CHECK, f"executor: docker\n{answer['remedy'][0]}").test()


def test_a_move_from_the_host_into_a_container_is_blamed(project, docker_image, why):
    project.script(CHECK, "image: ci/image/Dockerfile")
    dockerfile(project, docker_image, "Mars")
    project.test()
    assert project.test("--executor", "docker", expect=1).cell["reason"] == "`python` exited with 1"
    assert [(culprit["kind"], culprit["good"]) for culprit in why()["culprits"]] == [("image", "host")]


def test_a_report_is_rebuilt_in_a_container(project, docker_image, index):
    index.add("liba")
    code = "import liba, os\nprint(liba.VERSION, os.path.exists('/.dockerenv'))\nexit(5)"
    project.write({"issue.md": "On Python HERE:\n\nliba==1.0\n", "bug.py": code})
    words = ("--executor", "docker", "--image", docker_image, "--", "python", "bug.py")
    assert project.run("repro", "issue.md", *words, expect=5).out == "1.0 True\n"
