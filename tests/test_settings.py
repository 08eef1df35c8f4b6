import contextlib
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import in_process

from meta_opt.errors import InputError
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.study.bundled import bundled_studies, bundled_study, study_schema
from meta_opt.study.settings import Study

STACK = """period_mm: 8
layers:
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  - {sheet_ohms: 100}
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
backing: metal
"""


def saved(folder, text):
    path = folder / "file.yaml"
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        STACK,
        STACK.replace("0.001", "1e-3").replace("100", "1e2"),
        STACK.upper(),
        STACK.replace("3.5", '"3.5"').replace(": ", ":\N{NO-BREAK SPACE}"),
        "\ufeff" + STACK.replace("\n", "\r\n\r\n"),
        "# A title\n---\n" + STACK,
    ],
)
def test_a_stack_reads_the_same_however_it_is_saved(tmp_path, text):
    assert Stack.load(saved(tmp_path, text)) == DEFAULT_STACK


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nband_gz: [6, 18]", "line 2: band_gz: unknown key; did you mean band_ghz"),
        ("seed: 1\nband_hz: [6e9, 18e9]", "line 2: band_hz: unknown key; did you mean band_ghz"),
        ("seed: 1\n\nband_ghz: [6e9, 18e9]", "line 3: band_ghz.0: must be from 0 to 1000 GHz"),
        ("band_ghz: [6 GHz, 18 GHz]", "line 1: band_ghz.0: must be a plain number"),
        ("band_ghz: [18, 6]", r"line 1: band_ghz: must be \[low, high\]"),
        ("seed: 1\nseed: 2", 'line 2: found duplicate key "seed"'),
        ("seed: 1\nSeed: 2", "line 2: Seed: the key is given twice"),
        ("seed: true", "line 1: seed: must be a number, not true"),
        ("gamma_floor: .nan", "line 1: gamma_floor"),
        ("gamma_floor: -16", "line 1: gamma_floor: .*not dB"),
        ("min_feature_mm: 0.0002", "line 1: min_feature_mm: must be from 0.001 to 100 mm"),
        ("seed: 1\nmin_feature_mm: 2", "line 2: min_feature_mm: must be at most an eighth"),
        ("films_ohms: [25, 25]", "line 1: films_ohms: lists a value twice"),
        ("polish:\n  goals:\n  - {sheet_ohms: 7}", "line 2: polish.goals: none is for"),
        ("polish:\n  goals:\n  - {}\n  - {phase_error_deg: 36,5}", "line 4: .*point, not a comma"),
        ("search:\n\tpopulation: 8", "line 2: YAML is indented with spaces"),
        ("name: ../up", "line 1: name: must be"),
        ("stack:\n  period_mm: 8", "line 1: stack.layers: is missing"),
        ("stack:\n  period_mm: 8\n  layers:\n  - {sheet_ohms: 1}", "film lies on the metal"),
        (
            "stack:\n  period_mm: 8\n  layers:\n  - {thickness_mm: 0.0035, eps_r: 3}",
            "line 4: .* mm",
        ),
        ("", "expected 'key: value' lines"),
        ("[" * 5000, "nested more than 20 levels"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_its_line_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        Study.load(saved(tmp_path, text))


def test_nested_aliases_are_not_expanded(tmp_path):
    levels = [f"&a{k + 1} [{', '.join([f'*a{k}'] * 9)}]" for k in range(30)]
    for key in ("films_ohms", "stack: {period_mm: 8, backing", "stack: {period_mm: 8, layers"):
        text = f"{key}: [&a0 [1], {', '.join(levels)}]" + "}" * ("{" in key)
        with pytest.raises(InputError):
            Study.load(saved(tmp_path, text))


def test_overrides_reach_nested_keys_and_own_their_errors():
    study = Study.find("rcs_pair", ["seed=3", "stack.layers.0.eps_r=2.2", "search.population=8"])
    assert (study.seed, study.stack.layers[0].eps_r, study.search.population) == (3, 2.2, 8)
    with pytest.raises(InputError, match=r"^--set sead: unknown key; did you mean seed"):
        Study.find("rcs_pair", ["sead=3"])
    with pytest.raises(InputError, match="expected KEY=VALUE"):
        Study.find("rcs_pair", ["seed"])


def test_an_override_changes_one_use_of_an_alias(tmp_path):
    text = (
        "period_mm: 8\nlayers:\n- &spacer {thickness_mm: 1, eps_r: 3}\n- {sheet_ohms: 1}\n- *spacer"
    )
    stack = Stack.load(saved(tmp_path, text), ["layers.0.eps_r=2"])
    assert [layer.eps_r for layer in stack.dielectrics] == [2, 3]


def test_written_settings_read_back_equal(tmp_path):
    study = Study.find("rcs_pair")
    assert Study.load(saved(tmp_path, study.to_yaml())) == study


@given(st.data())
def test_a_damaged_study_file_gives_a_study_or_an_input_error(tmp_path_factory, data):
    text = bundled_study("rcs_pair").read_text()
    start = data.draw(st.integers(0, len(text)))
    insert = data.draw(st.text("-:[]{},&*!|>?'\" \n\te1.~<", max_size=4))
    damaged = text[:start] + insert + text[start + data.draw(st.integers(0, 20)) :]
    with contextlib.suppress(InputError):
        assert Study.load(saved(tmp_path_factory.getbasetemp(), damaged)).band_ghz[0] > 0


@pytest.mark.parametrize("make", [Study.of, lambda keys: Study(**keys)], ids=["of", "constructor"])
def test_a_study_made_in_python_is_of_its_kind_and_fails_in_our_words(make):
    read = Study.find("inverse_design.yaml")
    assert make(read.model_dump()) == read
    assert type(make({"problem": "Stack", "max_thickness_mm": 5})).__name__ == "StackStudy"
    assert type(make({})).__name__ == "PairStudy"
    for keys, message in (
        ({"problem": "inverse"}, "^target: is missing$"),
        ({"problem": "inverted"}, "^problem: must be 'pair', "),
        ({"band_gz": [6, 18]}, "^band_gz: unknown key; did you mean band_ghz"),
        ({"search": {"population": 0}}, "^search.population: must be"),
    ):
        with pytest.raises(InputError, match=message):
            make(keys)


@pytest.mark.parametrize("name", ["café à Zürich", "thiết kế", "परीक्षण"])
def test_a_name_is_the_same_however_its_accents_are_written(name, tmp_path):
    apart = unicodedata.normalize("NFD", name)
    (tmp_path / f"{apart}.yaml").write_text("seed: 1")
    assert Study.of({"name": apart}).name == Study.find(tmp_path / f"{apart}.yaml").name == name


@given(st.from_regex(r"\w[\w .-]{0,99}", fullmatch=True))
def test_a_name_with_no_loose_accents_stays_as_it_is(name):
    assert Study.of({"name": name}).name == name


@pytest.mark.parametrize(
    "name", ["", "../a", "a/b", ".a", "\N{COMBINING ACUTE ACCENT}a", "a" * 101]
)
def test_a_name_that_could_not_be_a_folders_is_refused(name):
    with pytest.raises(InputError, match="name: must be up to 100 letters"):
        Study.of({"name": name})


def test_init_leaves_a_users_schema_and_edits_alone(tmp_path):
    (tmp_path / "study.schema.json").write_text("{}")
    copy, words = tmp_path / "a.yaml", ("study", "init", "--out", tmp_path / "a.yaml")
    assert [in_process(*words).returncode for _ in range(2)] == [0, 0]
    assert (tmp_path / "study.schema.json").read_text() == "{}"
    assert "$schema=meta-opt.schema.json" in copy.read_text()
    assert (tmp_path / "meta-opt.schema.json").read_text("utf-8") == study_schema()
    copy.write_text("seed: 7")
    assert (in_process(*words).returncode, copy.read_text()) == (1, "seed: 7")


def test_settings_made_in_python_fail_in_our_words():
    with pytest.raises(InputError, match=r"^period_mm: must be from 0.1 to 1000 mm .*metres"):
        Stack(period_mm=0.008, layers=DEFAULT_STACK.layers)


@pytest.mark.parametrize("name", bundled_studies())
def test_replace_changes_nothing_else_in_any_bundled_study(name):
    assert Study.find(name).replace(seed=7) == Study.find(name, ["seed=7"])


def test_replace_reaches_nested_keys_and_checks_them():
    study = Study.find("rcs_pair")
    changed = study.replace(polish={"rounds": 1}, stack={"period_mm": 9})
    assert changed == Study.find("rcs_pair", ["polish.rounds=1", "stack.period_mm=9"]) != study
    assert changed.replace(polish=None).polish == Study().polish
    verified = Study.find("verify_openems").replace(verifier={"workers": 5}).verifier
    assert (verified.workers, verified.timeout_s) == (5, 600)  # keys that are not stored
    with pytest.raises(InputError, match=r"^polish.round: unknown key; did you mean rounds"):
        study.replace(polish={"round": None})


def test_the_code_and_files_of_objectives_are_found_beside_the_study_file(tmp_path):
    for name in ("mine.py", "goal.csv"):
        (tmp_path / name).touch()
    text = """
    objectives: [{minimise: "mine.py:notch"}, {minimise: target_mse, options: {file: goal.csv}}]
    constraints: [{quantity: "mine.py:leak", max: 1}]
    """
    study = Study.find(saved(tmp_path, text))
    assert study.objectives[0].minimise == f"{tmp_path}/mine.py:notch"
    assert study.objectives[1].options == {"file": f"{tmp_path}/goal.csv"}
    assert study.constraints[0].quantity == f"{tmp_path}/mine.py:leak"
