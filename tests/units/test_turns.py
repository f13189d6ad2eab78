import asyncio

from warmgate.core.turns import Turn


def in_a_loop(begin):
    """The faults that the loop was told of."""
    faults = []

    async def run():
        asyncio.get_running_loop().set_exception_handler(lambda _, report: faults.append(report["exception"]))
        begin()
        await asyncio.sleep(0)

    asyncio.run(run())
    return faults


def test_all_take_one_step_before_any_takes_the_next():
    turn, taken = Turn(), []

    def first(name):
        taken.append(f"first {name}")
        turn.then(second, name)

    def second(name):
        taken.append(f"second {name}")

    def begin():
        turn.at_end(first, "a")
        turn.at_end(first, "b")
        assert not taken

    assert in_a_loop(begin) == []
    assert taken == ["first a", "first b", "second a", "second b"]


def test_outside_the_end_of_a_turn_a_step_is_taken_at_once():
    taken = []
    Turn().then(taken.append, "a")
    assert taken == ["a"]


def test_a_fault_is_reported_and_stops_no_other_step():
    turn, quotients = Turn(), []

    def divide(by):
        quotients.append(6 // by)

    faults = in_a_loop(lambda: [turn.at_end(divide, by) for by in (2, 0, 3)])
    assert (quotients, [type(each) for each in faults]) == ([3, 2], [ZeroDivisionError])


def test_a_step_that_meets_a_cancelled_future_stops_no_other():
    turn, taken = Turn(), []

    def cancelled():
        raise asyncio.CancelledError

    faults = in_a_loop(lambda: (turn.at_end(cancelled), turn.at_end(taken.append, "a")))
    assert (taken, [type(each) for each in faults]) == (["a"], [asyncio.CancelledError])


def test_no_step_is_taken_in_the_middle_of_another():
    turn, taken = Turn(), []

    def closing():
        turn.end()  # closing a TLS connection may report its EOF at once
        taken.append("closed")

    assert in_a_loop(lambda: (turn.at_end(closing), turn.at_end(taken.append, "next"))) == []
    assert taken == ["closed", "next"]
