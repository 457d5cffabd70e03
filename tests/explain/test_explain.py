"""The analysis against a predictor whose truth is planted, then the page itself."""

import re
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import halide_cli
from halide_cli import InputError
from halide_cli.explain import evidence, explanation, exports, page, wording
from halide_cli.explain.importance import EARLIER_ACTIONS, permutation_importance
from halide_cli.explain.states import pick_students, profile_states
from halide_cli.ingest.prediction_input import read_decisions, read_students
from halide_cli.model.storage import load_model
from halide_cli.pages.document import Picture
from halide_cli.pages.style import figure_style
from halide_cli.settings import read_preset
from halide_cli.simulation.tutor import ACTIONS, STRATEGIES, simulate
from halide_cli.trajectories import Forecast, Predictor, Sequences
from tests.model.course import fit_small


@dataclass(frozen=True)
class Planted(Predictor):
    """`level` sets the state and the strategy. The first turns to b with x, the second with -y."""

    columns: list[int]  # level, x, y
    alike: bool = False

    def predict(self, memory, states, gaps):
        belief = np.eye(2)[(states[:, self.columns[0]] > 0).astype(int)]
        return Forecast(np.einsum("so,soa->sa", belief, self.at(states)), belief, belief), memory

    def strategy_policies(self, trajectories):
        return self.at(trajectories.states)

    def at(self, states):
        _, x, y = states[:, self.columns].T
        b = 1 / (1 + np.exp(-np.stack([2 * x - 2, 2 * x - 2 if self.alike else 2 - 2 * y], axis=1)))
        return np.stack([1 - b, b], axis=2)


class Teaching(Planted):
    teaches = True

    def predict(self, memory, states, gaps):
        return Forecast(self.at(states)[:, 0]), memory


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    rng = np.random.default_rng(0)
    high = np.arange(200) % 2 == 1
    grades = pd.DataFrame({"student": range(200), "semester": 1, "quality": high + rng.random(200)})
    table = grades.loc[grades.index.repeat(5), ["student", "semester"]].reset_index(drop=True)
    table[["x", "y", "noise"]] = rng.normal(size=(1000, 3))
    table["level"] = np.where(high.repeat(5), 80.0, 20.0)
    logits = np.where(high.repeat(5), 2 - 2 * table["y"], 2 * table["x"] - 2)
    table["action"] = np.where(rng.logistic(size=1000) < logits, "b", "a")
    folder = tmp_path_factory.mktemp("planted") / "model"
    halide_cli.fit(table, grades, method="majority", dataset={"features": "*"}).save(folder)
    model = load_model(folder)
    columns = [model.encoder.feature_names.index(name) for name in ("level", "x", "y")]
    model = replace(model, predictor=Planted(columns))
    log = read_decisions(model, table)[0]
    return model, log, read_students(model, grades, log)


@pytest.fixture
def no_map(monkeypatch):
    monkeypatch.setattr(explanation, "map_states", lambda *_: None)


@pytest.fixture
def no_drawing(monkeypatch, no_map):
    """Rendering takes seconds, and the full page's test covers it."""
    blank = SimpleNamespace(inline=lambda *_, **__: "", render=lambda _: b"")
    monkeypatch.setattr("halide_cli.pages.style.Drawing", lambda _: blank)


@pytest.fixture(scope="module")
def explained(planted):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explanation, "map_states", lambda *_: None)
        return page.explain(*planted)


def blocks_of(explained):
    pictures = {name: Picture("", "", "") for name in page.FIGURES if name != "weights"}
    blocks = [*page.log_sections(explained, pictures), *page.model_sections(explained, pictures)]
    return [inner for block in blocks for inner in getattr(block, "blocks", [block])]


def words_of(explained):
    return " ".join(getattr(block, "text", "") for block in blocks_of(explained))


@pytest.mark.usefixtures("no_map")
class TestPlantedTruth:
    def test_a_state_is_marked_in_the_users_units(self, explained):
        marker = explained.states[1].markers[0]
        assert (marker.name, marker.here, marker.elsewhere) == ("level", "80.0", "20.0")
        assert marker.contrast == pytest.approx(2)

    def test_a_state_is_named_by_what_students_do_there(self, explained):
        names = [(state.name, state.stretch) for state in explained.states]
        assert names == [("where a is more common", False), ("where b is more common", False)]

    def test_a_state_that_the_step_decides_is_said_to_be_a_stretch(self, explained):
        steps = explained.evidence.log.steps
        states = np.where(steps < 2, 0, 1 + explained.evidence.states)
        profiles = profile_states(explained.evidence, states)
        assert profiles[0].name == "decisions 1 to 2"
        assert [each.stretch for each in profiles] == [True, False, False]
        assert "State 1 is only a stretch" in words_of(replace(explained, states=profiles))

    def test_only_findings_have_names_and_a_verdict(self, explained):
        (one,) = explained.analysis.strategies
        two = [replace(one, name="mostly a"), replace(one, number=2, name="mostly b")]
        found = replace(explained.analysis, strategies=two, use=explained.evidence.strategies)
        blocks = blocks_of(replace(explained, analysis=found))
        (verdict,) = (each.text for each in blocks if getattr(each, "tone", "") == "verdict")
        assert "mainly use strategy" in verdict
        titles = [card.title for each in blocks for card in getattr(each, "cards", [])]
        assert sorted(titles[:4]) == ["Component 1", "Component 2", "mostly a", "mostly b"]

        blocks = blocks_of(explained)
        (gap,) = (each for each in blocks if "mainly use component 2" in getattr(each, "text", ""))
        assert not gap.tone

    def test_weights_that_are_all_a_half_get_no_bar_above_it(self, explained):
        summary = replace(explained.evidence.model.summary, weights=tuple(np.eye(10)[5]))
        model = replace(explained.evidence.model, summary=summary, alpha=0.0)
        alike = replace(explained, evidence=replace(explained.evidence, model=model))
        assert "weights" not in dict(page.draw(alike))
        assert "all got 0.5" in words_of(alike)

    def test_gains_come_from_the_grades_given(self, explained):
        gains = explained.gains
        assert gains.measure == "quality"
        assert [group.students for group in gains.groups] == [100, 100]
        assert [group.mean for group in gains.groups] == pytest.approx([0.5, 1.5], abs=0.08)

    def test_copies_of_one_policy_are_called_out(self, planted, explained):
        model, log, _ = planted
        assert "predictions better" in wording.components(explained.distinctness)
        copies = replace(model, predictor=replace(model.predictor, alike=True))
        found = page.explain(copies, log).distinctness
        assert found.slight
        assert "no clear difference" in wording.components(found)

    def test_a_large_log_is_cut_to_whole_students_with_their_own_grades(self, planted, monkeypatch):
        monkeypatch.setattr(evidence, "MOST_ROWS", 300)
        found = page.explain(*planted)
        assert found.evidence.log.lengths.tolist() == [5] * 60
        means = [group.mean for group in found.gains.groups]
        assert means == pytest.approx([0.5, 1.5], abs=0.15)


@pytest.mark.usefixtures("no_map")
@pytest.mark.parametrize(("holders", "named"), [(4, False), (5, True)])
def test_a_feature_that_sets_only_a_few_students_apart_is_never_named(planted, holders, named):
    model, log, _ = planted
    few = replace(log, features=log.features.assign(level=np.where(log.owners < holders, 80.0, 20)))
    markers = [each.name for state in page.explain(model, few).states for each in state.markers]
    assert ("level" in markers) == named


@pytest.mark.usefixtures("no_drawing")
def test_an_explanation_that_shows_ids_is_its_owners_alone(policy, decisions, tmp_path):
    written = policy.explain(decisions.head(6), tmp_path / "out", show_ids=True)
    assert not any(p.stat().st_mode & 0o077 for p in (written, written.with_name("timelines.pdf")))


def test_a_policy_that_keeps_its_own_history_is_driven_by_it(decisions, grades, tmp_path):
    habits = decisions.assign(action=decisions.groupby("student")["action"].transform("first"))
    fit_small("repeat_last", habits, grades).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    rng = np.random.default_rng(0)
    seen = evidence.gather(model, read_decisions(model, habits)[0], None, rng)
    assert list(permutation_importance(seen, rng)) == [EARLIER_ACTIONS]


@pytest.mark.parametrize("method", ["halide", "halide_plus"])
def test_a_models_own_strategies_resemble_the_simulators(method, tmp_path):
    tutor = simulate(read_preset("dataset", "simulated"))
    # One policy that sees the past can stand in for several strategies.
    dataset = {"history.enabled": False, "time_of": "offer"}
    policy = halide_cli.fit(tutor.decisions, tutor.students, method=method, dataset=dataset)
    policy.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    rng = np.random.default_rng(0)
    seen = evidence.gather(model, read_decisions(model, tutor.decisions)[0], None, rng)
    counts = seen.strategies.T @ np.eye(len(ACTIONS))[seen.trajectories.actions]
    favourites = np.take(model.actions, counts.argmax(axis=1))
    assert sorted(favourites) == sorted(ACTIONS)
    planted = tutor.truth["strategy"].map(dict(zip(STRATEGIES, ACTIONS, strict=True)))
    assert (favourites[seen.strategies.argmax(axis=1)] == planted).mean() > 0.65


def test_the_steadiest_student_is_not_merely_the_shortest():
    students = [[0], [0, 1, 0, 1], [2, 2, 2, 2], [0, 1, 2, 2]]
    sequences = Sequences(np.array([len(states) for states in students]))
    assert pick_students(sequences, np.concatenate(students)) == {
        "steadiest": 2,
        "most shifting": 3,
    }
    assert list(pick_students(sequences, np.zeros(13, int))) == ["steadiest"]


def test_the_page_has_every_part_and_needs_no_other_file(halide, saved, decisions, grades):
    folder = saved.parent
    decisions.to_csv(folder / "log.csv", index=False)
    grades.to_csv(folder / "grades.csv", index=False)
    inputs = [saved, folder / "log.csv", "--students", folder / "grades.csv"]
    status, printed = halide("explain", *inputs, "--output", folder / "out")
    assert status == 0
    assert re.search("Trying 2 strategies.*The log supports one policy", printed, re.S)
    html = (folder / "out" / "index.html").read_text(encoding="utf-8")
    figures = {file.stem: file.read_bytes() for file in (folder / "out").glob("*.pdf")}
    assert set(figures) | {"gains"} == set(page.FIGURES)
    assert all(content.startswith(b"%PDF") for content in figures.values())
    assert html.count("<img ") == len(figures)
    links = re.findall(r'(?:src|href)="(?!data:|#)(.*?)"', html)
    assert {*links, "index.html", ".written.json"} == {
        file.name for file in (folder / "out").iterdir()
    }
    assert set(re.findall(r'href="#(.*?)"', html)) == set(re.findall(r'<h2 id="(.*?)"', html))
    words = re.sub(r'src=".*?"', "", html)
    assert "association, not an effect" in words
    assert "of S22, which the model was not trained on" in " ".join(words.split())
    assert "&lt;b&gt;hint" in words
    assert not re.search("<b>hint|<script|pupil|cmd", words)


@pytest.mark.usefixtures("no_map")
@pytest.mark.parametrize("show_ids", [False, True])
def test_figures_name_students_only_on_request(saved, decisions, show_ids):
    model = load_model(saved)
    found = page.explain(model, read_decisions(model, decisions)[0])
    with figure_style():
        figures = dict(page.draw(found, show_ids=show_ids))
    words = " ".join(text.get_text() for f in figures.values() for text in f.findobj(Text))
    assert ("pupil" in words) == show_ids
    assert r"a_b & \$c\$" in words


@pytest.mark.usefixtures("no_drawing")
def test_a_flat_method_leaves_out_what_it_lacks(decisions, grades, tmp_path):
    policy = fit_small("majority", decisions, grades)
    html = policy.explain(decisions, tmp_path / "out").read_text(encoding="utf-8")
    figures = {file.stem for file in (tmp_path / "out").glob("*.pdf")}
    assert figures == {"strategies", "timelines", "calibration"}
    headings = re.findall("<h2 .*?>(.*?)</h2>", html)
    assert headings == ["How students choose", "Timelines", "Calibration", "Training"]
    assert "these figures flatter it" in html
    assert "none were looked for" in html
    policy.explain(decisions, tmp_path / "out", overwrite=True)


@pytest.mark.usefixtures("no_drawing")
def test_a_log_too_small_to_test_gives_both_files_their_header(policy, decisions, tmp_path):
    policy.explain(decisions.head(6), tmp_path / "out")
    strategies, drivers = ((tmp_path / "out" / n).read_text() for n in exports.FILES[:2])
    assert strategies == "strategy,name,share\n1,one policy,1.0\n"
    assert drivers == "strategy,features,effect,low,high,term,action,unit,same_way,opposite_way\n"


@pytest.mark.usefixtures("no_drawing")
def test_a_policy_that_teaches_is_not_scored_as_a_prediction(planted, tmp_path):
    model, log, _ = planted
    model = replace(model, predictor=Teaching(model.predictor.columns))
    html = page.write_explanation(model, log, tmp_path / "out").read_text(encoding="utf-8")
    assert "What the policy offers" in html
    assert list(page.explain(model, log).importance) == ["x"]
    assert "log loss" not in html
    assert not (tmp_path / "out" / "calibration.pdf").exists()


@pytest.mark.usefixtures("no_drawing")
def test_explain_spares_other_files_and_needs_actions(policy, decisions, tmp_path):
    (tmp_path / "thesis.pdf").touch()
    with pytest.raises(InputError, match="already exists"):
        policy.explain(decisions, tmp_path)
    policy.explain(decisions.head(6), tmp_path, overwrite=True)
    assert (tmp_path / "thesis.pdf").exists()
    with pytest.raises(InputError, match="nothing to explain"):
        policy.explain(decisions.head(1).assign(action=None), tmp_path / "out")
