"""Models run side by side only as far as memory allows."""

import threading

import pytest

from graph_transforms.batch import memory


def test_models_that_fit_run_side_by_side(batch):
    running = batch.start(batch.manifest("a", "b", a="hold", b="hold"), "--jobs=2", "--memory_gb=10")
    assert batch.held("a") != batch.held("b")
    batch.release("a"), batch.release("b")
    assert running.wait() == 0


def test_models_that_do_not_fit_take_turns(batch):
    running = batch.start(batch.manifest("a", "b", a="hold", b="hold"), "--jobs=2", "--memory_gb=0.001")
    batch.wait_for(lambda: batch.visitors("a") or batch.visitors("b"))
    first, second = "ab" if batch.visitors("a") else "ba"
    batch.release(first)
    batch.held(second)
    assert (batch.out / f"{first}.pb").exists()
    batch.release(second)
    assert running.wait() == 0


def test_the_budget_is_never_exceeded_except_by_a_model_alone():
    budget, inside, seen = memory.Budget(), [], []

    def use(amount):
        for _ in range(20):
            with budget.reserve(amount, limit=10):
                inside.append(amount)
                threading.Event().wait(0.001)
                seen.append(list(inside))
                inside.remove(amount)

    threads = [threading.Thread(target=use, args=[amount]) for amount in (1, 3, 4, 6, 7, 25)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 120
    assert all(sum(together) <= 10 or together == [25] for together in seen)


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": "max"}, 8192),
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}, 5000),
        ("3:cpu:/\n2:memory:/docker/id", {"memory/memory.limit_in_bytes": "3000"}, 3000),
    ],
)
def test_a_container_limit_counts(tmp_path, groups, limits, expected):
    files = {"proc/meminfo": "MemTotal: 99 kB\nMemAvailable: 8 kB\n", "proc/self/cgroup": groups}
    for name, text in (files | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.available(tmp_path) == expected
