"""Advice is safe on the gNB whose files are named, whatever cell the figures are for."""

import pytest

import aidrx

TRAFFIC = aidrx.generate("poisson", rate_per_s=2, duration_s=120)
MAIN = "cell_cfg: {band: 78, common_scs: 30, csi: {csi_rs_period: 80}}"


@pytest.fixture
def main(tmp_path):
    (path := tmp_path / "main.yml").write_text(MAIN)
    return path


@pytest.mark.parametrize("cell", ["fr1", "srsran", "ideal"])
def test_the_text_has_no_hazard_once_merged_over_the_files(main, cell):
    advice = main.with_name("drx.yml")
    aidrx.tune(TRAFFIC, baseline=main, cell=cell).save(advice)
    merged = aidrx.simulate("baseline", TRAFFIC, baseline=[main, advice]).to_dict()
    assert merged["settings"]["long_cycle_ms"] and merged["unsafe"] is None


def test_an_overlay_of_timing_keys_is_refused_alone(tmp_path):
    (path := tmp_path / "slow.yml").write_text(
        "expert_phy: {max_proc_delay: 10}\ncell_cfg: {drx: {long_cycle: 0}}"
    )
    with pytest.raises(aidrx.InputError, match="overlay"):
        aidrx.tune(TRAFFIC, baseline=path)


def test_srsran_in_fdd_gets_more_than_the_four_slots_that_end_too_soon(tmp_path):
    (path := tmp_path / "fdd.yml").write_text("cell_cfg: {band: 3, common_scs: 15}")
    assert "retx_timer_dl: 6" in aidrx.tune(TRAFFIC, baseline=path).text


def test_notes_say_when_the_files_gnb_is_left_and_when_a_poll_defeats_drx(main):
    left = aidrx.simulate("baseline", TRAFFIC, baseline=main, release=16).to_dict()["notes"]
    assert any("not for srsran" in note for note in left)
    polled = aidrx.simulate("baseline", TRAFFIC, gnb="oai-lte").to_dict()
    assert polled["sleep_fraction"] < 0.05 and any("every 20 ms" in note for note in polled["notes"])
