"""Fixtures for planting a fault and asking `why`."""

import os

import pytest


@pytest.fixture
def why(project):
    def ask(*words, expect=0, **options):
        return project.run("why", "--json", project.cell, *words, expect=expect, **options).json

    return ask


@pytest.fixture(scope="session")
def blamed():
    return lambda answer: [(culprit["kind"], culprit["name"]) for culprit in answer["culprits"]]


@pytest.fixture
def docker_image(project):
    """The name of an image with this Python. Images that the test builds are removed."""
    name = f"rig-test/python:{project.python}"
    if not os.environ.get("DOCKER_HOST"):
        pytest.skip(f"this needs DOCKER_HOST to name an engine that has {name}")
    import docker

    client = docker.from_env()
    try:
        client.images.get(name)
    except (docker.errors.DockerException, OSError) as error:
        pytest.skip(f"this needs an engine that has {name}: {error}")
    yield name
    for image in client.images.list(filters={"label": f"diagnosis={project.root}"}):
        client.images.remove(image.id, force=True)
    client.close()
