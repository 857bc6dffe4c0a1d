# SPDX-License-Identifier: GPL-2.0-only
"""Roots before and after `dnf install`. Each case changes only its own branch of one."""

import pytest

from rpm_files import KERNEL, kernel_release
from rpm_root import add_dkms_driver, dnf, fedora_root, sample_module


@pytest.fixture(scope="session")
def release():
    return kernel_release()


@pytest.fixture(scope="session")
def fedora(tmp_path_factory):
    return fedora_root(tmp_path_factory.mktemp("fedora"))


@pytest.fixture(scope="session")
def installed(fedora, tmp_path_factory):
    """A host with a sound DKMS driver that has installed the kernel."""
    root = fedora.branch(tmp_path_factory.mktemp("installed"))
    add_dkms_driver(root, "sound")
    root.write("/root/dnf.log", dnf(root, f"install {KERNEL}"))
    return root


@pytest.fixture
def root(installed, tmp_path):
    return installed.branch(tmp_path)


@pytest.fixture(scope="session")
def modules(installed, tmp_path_factory):
    """The sample module, built against the -devel package with the plugin and without."""
    directory = tmp_path_factory.mktemp("modules")
    root = installed.branch(directory)
    return {
        "sound": sample_module(root, directory / "sound.ko"),
        "broken": sample_module(root, directory / "broken.ko", "KRX_CFLAGS="),
    }
