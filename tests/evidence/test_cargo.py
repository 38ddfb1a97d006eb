from phasegate.evidence.copies import Copy

from repositories import write


def test_a_copy_does_not_build_in_the_folders_that_cargos_settings_share(tmp_path):
    copy, given = Copy(tmp_path / "project", tmp_path / "copy"), {"HOME": str(tmp_path / "home")}
    assert not any(name.startswith("CARGO") for name in copy.environment(given, ()))
    write(
        tmp_path, {"home/.cargo/config.toml": '[build]\ntarget-dir = "/shared"\nbuild-dir = "{cargo-cache-home}/b"\n'}
    )
    env = copy.environment(given, ())
    assert {env["CARGO_TARGET_DIR"], env["CARGO_BUILD_BUILD_DIR"]} == {str(copy.top / "target")}
