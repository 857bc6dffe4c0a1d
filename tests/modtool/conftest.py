# SPDX-License-Identifier: GPL-2.0-only
"""The command under test, and hosts to point it at."""

import json
import subprocess

import jsonschema
import pytest

from fake_host import KRX, FakeHost
from harness.host import MODTOOL, ROOT
from shipping import sound


def closed(schema):
    """Users must accept new fields. The tests must not, or the schemas would fall behind."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    if "properties" in schema and "$ref" not in schema:
        inner["additionalProperties"] = False
    return inner


@pytest.fixture(scope="session")
def modtool():
    """Run krx-modtool and assert its exit status. Any JSON is checked against its schema."""
    paths = (ROOT / "krx-modtool/share/schemas").iterdir()
    schemas = {path.name: json.loads(path.read_text()) for path in paths}
    status_fields = schemas["krx-status-1.json"]["$defs"]["status"]
    schemas["krx-audit-1.json"]["properties"]["status"] = status_fields
    module_fields = schemas["krx-audit-1.json"]["properties"]["modules"]["items"]["properties"]
    module_fields.update(schemas["krx-check-1.json"]["$defs"])

    def validate(document):
        schema = schemas[f"{document['format']}-{document['format_version']}.json"]
        jsonschema.validate(document, schema if "$ref" in schema else closed(schema))

    def run(*arguments, status=0):
        done = subprocess.run([MODTOOL, *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        assert all(line.isprintable() for line in (done.stdout + done.stderr).split("\n"))
        if "--json" in arguments:
            done.json = json.loads(done.stdout)
            validate(done.json)
        return done

    return run


@pytest.fixture
def image(tmp_path_factory):
    """A root with a kR^X kernel that does not run. Its path is short enough to hold a socket."""
    host = FakeHost(tmp_path_factory.mktemp("r"))
    host.install_kernel(KRX, {"ext4": sound("ext4")})
    return host


@pytest.fixture
def host(image):
    image.boot(KRX)
    return image


@pytest.fixture
def on_host(modtool, image):
    return lambda *arguments, status=0: modtool(*arguments, "--root", image.root, status=status)
