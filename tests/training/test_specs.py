import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitserve_core.errors import SpecError
from fitserve_training.specs import BUILT_IN, find_specs, read_spec

QUADRATIC = (BUILT_IN / "quadratic.toml").read_text()
BP = (BUILT_IN / "bp.toml").read_text()
ROWS = "[data]\nrows = [[1, 2], [3, 4]]\ntargets = [[0, 1], [1, 0]]\n[training]\nsteps = 1\nlearning_rate = 1\n"


def read(folder, text, encoding="utf-8"):
    (folder / "mine.toml").write_text(text, encoding)
    return read_spec(folder / "mine.toml")


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        (QUADRATIC.replace("optimizer", "optimiser"), "training.optimiser: is not a key; did you mean `optimizer`?"),
        (QUADRATIC.replace("steps = 1000", ""), "training.steps: is missing"),
        (QUADRATIC.replace("size = 10", "size = 0"), "layers[0].size: expected `int` >= 1"),
        (QUADRATIC.replace('"relu"', '"rleu"'), "layers[0].activation: expected one of elu, "),
        (QUADRATIC.replace("rate = 0.1", 'rate = "0,1"'), "training.learning_rate: expected `float`, got `str`"),
        (QUADRATIC.replace("rate = 0.1", "rate = nan"), "training.learning_rate: expected `float` > 0"),
        (QUADRATIC.replace("size = 1\n", "size = 2\n"), "layers: a polynomial has one output"),
        (QUADRATIC.replace("size = 10", "size = 1_000_000_000"), "layers: have more than the limit"),
        (QUADRATIC.replace("polynomial = [1, 0, 1]", ""), "data: expected either"),
        (QUADRATIC.partition("[training]")[0], "training: is missing"),
        (BP.replace("[0.15, 0.25, 0.35]", "[0.15, 0.25]"), "layers[0].weights: expected 2 lists"),
        (BP.replace("biases = 0.65", "biases = [1, 2, 3]"), "layers[1].biases: expected 2 numbers"),
        (BP.replace("[5, 10]", "[5]"), "example: expected 2 numbers"),
        (BP + ROWS.replace("[3, 4]", "[3]"), "data.rows[1]: expected 2 numbers"),
        (BP + ROWS.replace(", [1, 0]]", "]"), "data.targets: expected one for each of the 2 rows"),
        ("size = = 3", "Invalid value (at line 1"),
        ("", "layers: is missing"),
        ('target = "price"', "table: is missing"),
        ('table = "gone.csv"\ntarget = "price"', "table: "),
        ('table = "a.csv"\ntarget = "y"\nkinds = { zip = "postcode" }', "kinds[...]: expected one of boolean, "),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(tmp_path, text, mistake):
    with pytest.raises(SpecError) as error:
        read(tmp_path, text)
    assert str(error.value).startswith(f"{tmp_path / 'mine.toml'}: {mistake}")


@given(
    st.sampled_from([QUADRATIC, BP + ROWS]),
    st.integers(0, 30),
    st.sampled_from(["", "x = 1", "[a]", "{}", "[]", "[[]]", '"a"', "-1", "true", "1e99", "2024-01-01", "[1, [2]]"]),
)
def test_a_spoilt_line_gives_a_spec_or_a_spec_error(tmp_path_factory, text, number, value):
    lines = text.splitlines()
    key, equals, _ = lines[number % len(lines)].partition("=")
    lines[number % len(lines)] = f"{key}= {value}" if equals else value
    try:
        assert read(tmp_path_factory.getbasetemp(), "\n".join(lines)).spec.shapes
    except SpecError as error:
        assert "mine.toml: " in str(error)


def test_the_fingerprint_follows_the_settings_and_not_their_spelling(tmp_path):
    plain = read(tmp_path, BP).fingerprint
    assert read(tmp_path, "# a note\n" + BP.replace("\n", "\r\n"), "utf-8-sig").fingerprint == plain
    assert read(tmp_path, BP.replace("0.65", "0.66")).fingerprint != plain


def test_a_table_lies_beside_its_spec_and_its_bytes_count(tmp_path):
    jobs = []
    for rows in ("x,y\n1,2\n", "x,y\n1,3\n"):
        (tmp_path / "rows.csv").write_text(rows)
        jobs.append(read(tmp_path, 'table = "rows.csv"\ntarget = "y"'))
    assert jobs[0].spec.table == str(tmp_path / "rows.csv")
    assert jobs[0].fingerprint != jobs[1].fingerprint


def test_a_users_spec_takes_the_place_of_a_built_in_one(tmp_path):
    for name in ("bp.toml", "._bp.toml"):
        (tmp_path / name).touch()
    assert list(find_specs(tmp_path)) == ["bp", "quadratic", "quadratic-wide"]
    assert find_specs(tmp_path)["bp"] == find_specs(tmp_path, examples=False)["bp"] == tmp_path / "bp.toml"
