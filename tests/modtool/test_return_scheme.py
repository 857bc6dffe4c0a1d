# SPDX-License-Identifier: GPL-2.0-only
"""What the commands say of a module's scheme for return addresses, and of its kernel's."""

import pytest

from fake_host import KRX, STOCK
from shipping import hiding, sound

SCHEMES = ["xor", "decoy", "off"]
CONFIGS = {
    "CONFIG_KRX_RETURNS_XOR=y": "xor",
    "# CONFIG_KRX_RETURNS_XOR is not set\nCONFIG_KRX_RETURNS_DECOY=y": "decoy",
    "CONFIG_KRX_RETURNS_PLAIN=y": "off",
    "CONFIG_KRX=y": "off",
}


def install_all(host, release=KRX):
    host.write({f"/lib/modules/{release}/extra/{name}.ko": hiding(name) for name in SCHEMES})


@pytest.mark.parametrize("scheme", SCHEMES)
def test_check_prints_the_scheme_and_can_require_one(modtool, tmp_path, scheme):
    module = tmp_path / "m.ko"
    module.write_bytes(hiding(scheme))
    hides = int(scheme != "off")
    line = f"{module}: returns (scheme: {scheme}, hiding: {hides}, plain: {1 - hides})\n"
    assert line in modtool("check", f"--retaddr={scheme}", module).stdout
    assert modtool("check", "--json", module).json["files"][0]["returns"] == {
        "scheme": scheme,
        "suits_any_scheme": False,
        "hiding_functions": hides,
        "plain_functions": 1 - hides,
    }
    for other in set(SCHEMES) - {scheme}:
        done = modtool("check", "--json", f"--retaddr={other}", module, status=1)
        (finding,) = done.json["files"][0]["findings"]
        assert finding["rule"] == "wrong-return-scheme"
        assert f"retaddr={scheme}, and the kernel needs retaddr={other}" in finding["detail"]
    assert "xor, decoy, off" in modtool("check", "--retaddr=rot13", module, status=2).stderr


def test_assembly_that_calls_nothing_suits_any_scheme(modtool, tmp_path):
    (tmp_path / "m.ko").write_bytes(sound())
    for scheme in SCHEMES:
        done = modtool("check", f"--retaddr={scheme}", tmp_path / "m.ko")
        assert "scheme: off and suits any" in done.stdout


@pytest.mark.parametrize(("config", "scheme"), CONFIGS.items())
def test_audit_holds_modules_against_their_kernels_scheme(host, on_host, config, scheme):
    install_all(host)
    assert on_host("audit", "--json").json["kernel"]["return_scheme"] is None
    host.write({f"/boot/config-{KRX}": f"{config}\n"})
    audit = on_host("audit", "--json", status=1).json
    assert audit["kernel"]["return_scheme"] == audit["status"]["running"]["return_scheme"] == scheme
    assert {module["returns"]["scheme"]: module["rules"] for module in audit["modules"]} == {
        other: ["wrong-return-scheme"] for other in SCHEMES if other != scheme
    }
    assert ["Returns:", scheme] in map(str.split, on_host("status").stdout.splitlines())


@pytest.mark.parametrize("config", ["config", "build/.config"])
def test_explain_says_how_to_rebuild(host, on_host, config):
    host.install_dkms("demo/1", "demo", hiding("decoy"))
    on_host("explain", "demo")
    host.write({f"/lib/modules/{KRX}/{config}": "CONFIG_KRX_RETURNS_XOR=y\n"})
    explanation = on_host("explain", "demo", status=1).stdout
    assert "wrong-return-scheme: built with retaddr=decoy" in explanation
    assert f"another scheme; run 'dkms build --force demo/1 -k {KRX}'" in explanation


def test_a_stock_kernel_asks_for_no_scheme(image, on_host):
    image.install_kernel(STOCK, {})
    image.write({f"/boot/config-{STOCK}": "CONFIG_MODULES=y\n"})
    install_all(image, STOCK)
    assert on_host("audit", "--json", "--kernel", STOCK).json["summary"]["passed"] == 3
