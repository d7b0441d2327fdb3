"""Tuples from one producer to its consumers, through pgbaton or NATS."""

import json
import subprocess
from functools import partial
from typing import Any

from harness import Cluster, Process, binary, wait_for
from harness.cluster import as_flags
from harness.usage import Usage, slope
from harness.usage import measure as measure_usage

from ..peers import start_nats
from ..results import Sample, Table, Target
from ..rig import Rig, Trial, cpu_seconds, peak_mib

GROUP = "bench"
HTTP, PIPE, NATS = "pgbaton over HTTP", "pgbaton in a pipe", "NATS"
TUPLES = 5_000_000
WINDOW = 16_000  # tuples in flight
CONSUMERS = 1000
FAN_OUT_TUPLES = 20_000
FAN_OUT_WINDOW = 2000
SOAK_SECONDS = 600
PATIENCE_SECONDS = 900


def start_load(cluster: Cluster, protocol: str, plan: dict[str, object], **popen: Any) -> Process:
    command = [binary().with_name("bench_load"), protocol, *as_flags(plan)]
    return cluster.spawn("bench_load", command, **popen)


def finish_load(load: Process) -> dict[str, float]:
    assert load.wait(PATIENCE_SECONDS) == 0, load.log
    result: dict[str, float] = json.loads(load.log)
    return result


def measure(
    cluster: Cluster, server: Process, protocol: str, plan: dict[str, Any], **popen: Any
) -> Sample:
    before = cpu_seconds(server.pid)
    result = finish_load(start_load(cluster, protocol, {**plan}, **popen))
    if "per_second" in plan:
        return {"p50": result["p50_ns"] / 1000, "p99": result["p99_ns"] / 1000}
    deliveries = result["tuples"] * plan.get("consumers", 1)
    return {
        "rate": deliveries / result["seconds"] / 1e6,
        "seconds": result["seconds"],
        "client": 100 * result["busy"],
        "cpu": (cpu_seconds(server.pid) - before) / deliveries * 1e9,
        "mib": peak_mib(server.pid),
    }


def over_http(plan: dict[str, int], cluster: Cluster) -> Sample:
    node = cluster.serve("a", GROUP, key="seq", lease=None)
    node.wait_leading(GROUP)
    assert node.port
    return measure(cluster, node, "http", plan | {"port": node.port})


def through_pipes(plan: dict[str, int], cluster: Cluster) -> Sample:
    node = cluster.switch("a", GROUP, key="seq", lease=None, stdout=subprocess.PIPE)
    node.wait_log("to=leading")
    return measure(cluster, node, "pipe", plan, stdin=node.popen.stdout, stdout=node.popen.stdin)


def through_nats(plan: dict[str, int], cluster: Cluster) -> Sample:
    nats = start_nats(cluster)
    return measure(cluster, nats.process, "nats", plan | {"port": nats.port})


def contenders(*names: str, **plan: int) -> dict[str, Trial]:
    trials = {HTTP: over_http, PIPE: through_pipes, NATS: through_nats}
    return {name: partial(trials[name], plan) for name in names}


def tuples(rig: Rig) -> list[Table]:
    """Keyed 128-byte tuples to one consumer, over HTTP and through a pipe, against NATS"""
    trials = rig.interleave(5, contenders(HTTP, PIPE, NATS, tuples=rig.size(TUPLES), window=WINDOW))
    targets = Target(HTTP, NATS, at_least=3), Target(PIPE, HTTP, at_least=1)
    return [
        trials.table(
            "rate", "128-byte tuples to one consumer", "million tuples/s", *targets, headline=True
        ),
        trials.table("cpu", "The server's processor time", "ns per tuple"),
        trials.table("client", "How busy the load client is", "% of one core"),
    ]


def standby(rig: Rig) -> list[Table]:
    """The row `tuples`, read from a standby's `stream` and from the leader's `tuples`"""
    direct, indirect = "from the leader", "through a standby"
    plan = {"tuples": rig.size(TUPLES), "window": WINDOW}

    def through_standby(cluster: Cluster) -> Sample:
        leader = cluster.serve("a", GROUP, key="seq", lease=None)
        leader.wait_leading(GROUP)
        node = cluster.serve("b", GROUP, key="seq", lease=None)
        route = {"port": leader.port, "output_port": node.port, "output": "stream"}
        return measure(cluster, node, "http", plan | route)

    trials = rig.interleave(5, {direct: partial(over_http, plan), indirect: through_standby})
    target = Target(indirect, direct, at_least=0.5)
    return [
        trials.table("rate", "128-byte tuples to one consumer", "million tuples/s", target),
        trials.table("cpu", "Processor time of the node that is read", "ns per tuple"),
    ]


def latency(rig: Rig) -> list[Table]:
    """One tuple from in to out at 1,000 a second, against NATS"""
    trials = rig.interleave(5, contenders(HTTP, NATS, tuples=rig.size(2000), per_second=1000))
    target = Target(NATS, HTTP, at_least=1)
    return [
        trials.table("p99", "One tuple from in to out, p99", "µs", target, headline=True),
        trials.table("p50", "The same, p50", "µs"),
    ]


def fan_out_plan(rig: Rig, times: int) -> dict[str, int]:
    count = rig.size(FAN_OUT_TUPLES) * times
    return {"tuples": count, "consumers": CONSUMERS, "window": FAN_OUT_WINDOW}


def fanout(rig: Rig) -> list[Table]:
    """1,000 consumers of one group, against NATS"""
    trials = rig.interleave(5, contenders(HTTP, NATS, **fan_out_plan(rig, 1)))
    target = Target(HTTP, NATS, at_least=1)
    return [
        trials.table("rate", "1,000 consumers", "million deliveries/s", target, headline=True),
        trials.table("mib", "The server's peak memory", "MiB"),
    ]


def tuples_x10(rig: Rig) -> list[Table]:
    """The rows `tuples` and `fanout` with ten times the tuples"""
    tables = []
    for title, trial, plan in (
        ("One consumer over HTTP", over_http, {"tuples": rig.size(TUPLES), "window": WINDOW}),
        ("Through a pipe", through_pipes, {"tuples": rig.size(TUPLES), "window": WINDOW}),
        ("1,000 consumers", over_http, fan_out_plan(rig, 1)),
    ):
        more = plan | {"tuples": 10 * plan["tuples"]}
        small, large = (f"{each['tuples']:,} tuples" for each in (plan, more))
        trials = rig.interleave(3, {small: partial(trial, plan), large: partial(trial, more)})
        target = Target(large, small, at_most=10)
        tables.append(trials.table("seconds", f"{title}: time", "s", target))
        tables.append(trials.table("mib", f"{title}: peak memory", "MiB", target))
    return tables


def soak(rig: Rig) -> list[Table]:
    """Ten minutes at a lease of 500 ms, leader and standby both under full stream load"""
    plan: dict[str, object] = {"seconds": rig.size(SOAK_SECONDS), "tuples": 10**10 * 8}

    def trial(cluster: Cluster) -> Sample:
        nodes = [cluster.serve(name, GROUP, key="seq", lease="500ms") for name in "ab"]
        nodes[0].wait_leading(GROUP)
        loads = [
            start_load(cluster, "http", plan | {"port": node.port, "output": way, "window": WINDOW})
            for node, way in zip(nodes, ("ports/out", "ports/when-not-leader"))
        ]
        usage: dict[int, list[Usage]] = {node.pid: [] for node in nodes}

        def sample_until_done() -> bool:
            for pid, samples in usage.items():
                samples.append(measure_usage(pid))
            return not all(load.running for load in loads)

        wait_for(sample_until_done, "the load to end", PATIENCE_SECONDS, interval=0.25)
        results = [finish_load(load) for load in loads]
        return {
            "growth": max(slope(samples).memory_kib for samples in usage.values()),
            "takeovers": int(cluster.db.sql("SELECT sum(term) - 1 FROM guards")),
            "rate": sum(each["tuples"] / each["seconds"] for each in results) / 1e6,
        }

    trials = rig.interleave(1, {"pgbaton": trial})
    title = f"In {plan['seconds']} s at a lease of 500 ms"
    return [
        trials.table("takeovers", title, "takeovers", Target("pgbaton", at_most=0)),
        trials.table(
            "growth",
            "Growth of memory in the later half",
            "KiB per twelfth of the run",
            Target("pgbaton", at_most=0),
        ),
        trials.table("rate", "The load on both nodes together", "million tuples/s"),
    ]
