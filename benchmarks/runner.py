"""Starts each contender's process, and files what it reports."""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.cases import CONTENDERS, SECTIONS, Case
from benchmarks.inputs import prepare
from benchmarks.results import Results

ROOT = Path(__file__).parent.parent
# kgfit gives up after this many seconds of training, and is ranked after about every so many.
_OWN_CLOCK = 300.0, 1.0
_PEER_CHECKS = 10
# The machine's rate drifts, so it is taken again for the sections that are compared with it.
_WITH_SHARES = "shared", "ranking"


@dataclasses.dataclass
class Runner:
    results: Results
    #: Where the inputs are written.
    folder: Path
    #: The interpreters of contenders that have one of their own.
    pythons: dict[str, str]
    #: How long a rate is sampled.
    seconds: float
    #: When a peer is stopped, in multiples of kgfit's time to the MRR.
    stop_at: float
    _machine: dict[str, Any] = dataclasses.field(default_factory=dict, init=False)

    def run(self, section: str, contenders: list[str], cases: list[Case]) -> None:
        if not self._machine or section in _WITH_SHARES:
            command = [sys.executable, "-m", "benchmarks.machine", str(self.seconds)]
            self._machine = json.loads(subprocess.check_output(command, cwd=ROOT))
        for name in contenders:
            jobs = [self._job(section, name, case) for case in cases]
            shared = {"section": section, "contender": name, "machine": self._machine}
            with self._start(section, name, jobs) as process:
                lines = (line for line in process.stdout or () if line.startswith('{"'))
                for case in cases:
                    result = json.loads(next(lines, '{"problem": "failed", "cause": "it exited"}'))
                    self.results.add({**shared, "case": case, **result})
                    state = ": ".join(result[key] for key in ("problem", "cause") if key in result)
                    print(section, name, case.data, case.model, state or "done", file=sys.stderr)

    def _job(self, section: str, name: str, case: Case) -> dict[str, Any]:
        job = {"case": case, "path": str(prepare(case, self.folder)), "clock": _OWN_CLOCK}
        if SECTIONS[section].task == "learn" and CONTENDERS[name].is_peer:
            ours = self.results.of(section).get(case, {}).get("kgfit", {})
            if not ours.get("reached"):
                sys.exit(f"kgfit's time to {case.mrr} on {case.data} sets the limit. It has none.")
            limit = self.stop_at * ours["curve"][-1][0]
            job["clock"] = limit, limit / _PEER_CHECKS
        return job

    def _start(self, section: str, name: str, jobs: list[dict[str, Any]]) -> subprocess.Popen[str]:
        contender, task = CONTENDERS[name], SECTIONS[section].task
        order = {"name": contender.module, "task": task, "seconds": self.seconds, "jobs": jobs}
        python = self.pythons.get(name, sys.executable)
        settings = {"TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONWARNINGS": "ignore"}
        if contender.backend:
            settings["KERAS_BACKEND"] = contender.backend
        return subprocess.Popen(
            [python, "-m", "benchmarks.worker", json.dumps(order)],
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env={**os.environ, **settings},
        )
