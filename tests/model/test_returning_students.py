from halide_cli.methods import logistic
from halide_cli.stats.splits import hold_out
from tests.model.course import course, fit_small


def test_a_method_holds_out_both_semesters_of_a_returning_student_or_neither(monkeypatch):
    def spy(data, share, rng):
        fitted, held = hold_out(data, share, rng)
        seen.append(held[data.starts].reshape(2, -1))
        return fitted, held

    seen, (log, grades) = [], course(students=20)
    again = {name: f"pupil{number % 20:02}" for number, name in enumerate(grades.student)}
    monkeypatch.setattr(logistic, "hold_out", spy)
    fit_small("logistic", *(t.assign(student=t.student.map(again)) for t in (log, grades)))
    ((first, second),) = seen
    assert first.any() and (first == second).all()
