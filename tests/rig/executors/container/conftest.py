"""Fixtures for the engine that DOCKER_HOST names, which holds rig-test/python for this Python and 3.12."""

import os
import sys
import textwrap

import pytest

from noxrig.executors.container.ownership import PROJECT, project_mark


@pytest.fixture(scope="session")
def engine():
    if refused := os.environ.get("NOXRIG_TEST_ENGINE_REFUSED"):
        pytest.skip(f"the machine refuses {refused}")
    if not os.environ.get("DOCKER_HOST"):
        pytest.skip("DOCKER_HOST names no container engine")
    import docker

    try:
        client = docker.from_env()
        for minor in {sys.version_info.minor, 12}:
            client.api.inspect_image(f"rig-test/python:3.{minor}")
    except docker.errors.DockerException as error:
        pytest.skip(f"DOCKER_HOST has no engine with the rig-test/python images: {error}")
    yield client.api
    client.close()


@pytest.fixture
def containers(engine):
    """Lists a project's containers, running or not."""
    return lambda project: engine.containers(
        all=True, filters={"label": f"{PROJECT}={project_mark(project.root)}"}
    )


@pytest.fixture
def new_boxed(engine, containers, new_project):
    """Makes projects whose jobs run in containers, and checks at the end that they left none."""
    made = []

    def new_boxed(name):
        project = new_project(name)

        def config(text):
            text = textwrap.dedent(text)
            image = "" if "\nimage:" in f"\n{text}" else "image: rig-test/python:{python}\n"
            return project.write({"ci/rig.yaml": f"executor: docker\n{image}{text}"})

        project.config = config
        made.append(project)
        return project

    yield new_boxed
    left = [container for project in made for container in containers(project)]
    for container in left:
        engine.remove_container(container["Id"], force=True)
    assert not left


@pytest.fixture
def boxed(new_boxed):
    return new_boxed("project")


@pytest.fixture
def built_images(engine):
    """Removes the images that a test has built."""
    ids = set()
    yield ids
    for image in ids:
        for tag in engine.inspect_image(image)["RepoTags"]:
            if tag.startswith("noxrig-built:"):
                engine.remove_image(tag)
