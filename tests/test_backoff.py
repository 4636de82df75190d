from latchlog.engine.model.backoff import Backoff


def test_delays_double_up_to_the_longest_and_stay_there():
    backoff = Backoff.doubling(first_s=1, longest_s=5)
    assert [backoff.next_delay_s() for _ in range(6)] == [1, 2, 4, 5, 5, 5]
    assert backoff.failures == 6


def test_a_reset_starts_the_delays_again():
    backoff = Backoff((0.1, 3))
    assert [backoff.next_delay_s() for _ in range(3)] == [0.1, 3, 3]
    backoff.reset()
    assert backoff.next_delay_s() == 0.1
