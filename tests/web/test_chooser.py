from dugong_core.web.chooser import unused_folder


def test_a_new_project_is_named_after_its_finding_and_takes_no_ones_folder(tmp_path):
    assert unused_folder(tmp_path, " B-lines / ../Ödem") == tmp_path / "b-lines-ödem"
    assert unused_folder(tmp_path, "?") == tmp_path / "project"
    (tmp_path / "fall").mkdir()
    assert unused_folder(tmp_path, "Fall") == tmp_path / "fall-2"
