"""Fixtures for planting a fault, and for standing in for a machine's tools."""

import os

import pytest


@pytest.fixture
def tool(tmp_path, project):
    """Puts a shell script first on the project's PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    project.env["PATH"] = f"{folder}{os.pathsep}{project.env['PATH']}"

    def add(name, body):
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return add


@pytest.fixture
def pinned(project):
    """A cell that runs this code with these requirements, and has passed."""

    def make(code, requirements):
        project.write({"check.py": code, "requirements.in": "\n".join(requirements)})
        project.config("python: HERE\nproject: null\ncommand: python check.py\n").test()
        return project

    return make


@pytest.fixture
def why(project):
    def ask(*words, expect=0, **options):
        return project.run("why", "--json", project.cell, *words, expect=expect, **options).json

    return ask


@pytest.fixture(scope="session")
def blamed():
    return lambda answer: [(culprit["kind"], culprit["name"]) for culprit in answer["culprits"]]


@pytest.fixture(scope="session")
def secrets():
    """A made-up secret of each kind, in pieces so that no scanner takes this file for a leak."""
    tail = "Zq7Lm2Xv9Rt4Kp8Wn3Bc6Hd1Fg5Js0YuAe"
    shaped = {
        "GitHub": "ghp" + f"_{tail}Ab",
        "GitHub, fine-grained": "github" + f"_pat_11{tail}",
        "GitLab": "glpat" + f"-{tail}",
        "PyPI": "pypi" + f"-AgEI{tail}",
        "npm": "npm" + f"_{tail}Cd",
        "Hugging Face": "hf" + f"_{tail}",
        "AWS": "AKIA" + "Q7LM2XV9RT4KP8WN",
        "Google": "AIza" + f"{tail}x",
        "Slack": "xoxb" + f"-1234-{tail}",
        "OpenAI": "sk" + f"-proj-{tail}",
        "JSON web token": "eyJ" + f"hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{tail}",
    }
    found = {f"S_{number}": (value, value) for number, value in enumerate(shaped.values())}
    key = "-----BEGIN " + f"PRIVATE KEY-----\nMIIEv{tail}\n-----END PRIVATE KEY-----"
    # By a variable's name: its value, and the part of that which must show nowhere.
    return found | {
        "S_URL": ("https://bob:w0mbat-pie@index.example.invalid/simple", "w0mbat-pie"),
        "S_SIGNED": ("https://example.invalid/a?sig=c2lnbmVkLXVybA", "c2lnbmVkLXVybA"),
        "S_PEM": (key, f"MIIEv{tail}"),
        "S_DB_PASSWORD": ('plain <words> & "quotes"', "<words>"),
        "S_HEADER": ("Basic Ym9iOnR1cnRsZS1kb3Zl", "Ym9iOnR1cnRsZS1kb3Zl"),
        "S_CONNECTION": ("Server=db;Password=marsh-harrier;Pooling=no", "marsh-harrier"),
        "S_DB_PW": ("p\xe4ssed-pigeon", "ssed-pigeon"),
        "S_API_KEY": ("0f3a9c1e77b24d58", "0f3a9c1e77b24d58"),
    }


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
