import latchlog
from benchmarks.histories import mixed_history
from benchmarks.trial import Trial, check_count
from benchmarks.workload import tenfold

PROOFS = 20


async def measure(trial: Trial, size: int) -> None:
    history = await mixed_history(trial, size)
    positions = [history.entries * part // PROOFS for part in range(1, PROOFS + 1)]
    # The first proof hashes the whole log, once in its life.
    async with latchlog.open(history.home) as engine:
        key = await engine.public_key()
        await engine.signed_checkpoint()

    async with latchlog.open(history.home) as engine:
        with trial.timed("prove_s", PROOFS):
            proofs = [await engine.prove(position) for position in positions]
    proven = {latchlog.verify_proof(proof, key).position for proof in proofs}
    check_count("proven entries", found=len(proven.intersection(positions)), expected=PROOFS)


WORKLOAD = tenfold(
    "`prove` on a newly started engine, with 1,000,000 and 10,000,000 entries of history that were hashed before",
    1_000_000,
    measure,
    within={"prove_s": 2},
    prepare=mixed_history,
)
