"""What AgentCompass's own command lacks for a comparison: an oracle, and planning with no run.

run ARGS...       its command, with a harness named oracle
plan SECONDS      plans the SWE-bench Verified rows in ./data again and again, then prints the plans a second
"""

import sys
import time
from typing import Any

from agentcompass.runtime import BENCHMARKS, HARNESSES, BaseHarness, PreparedTask, RunResult, TaskStatus


def run(args: list[str]) -> None:
    from agentcompass.cli import main

    class Oracle(BaseHarness):
        id = "oracle"
        description = "Runs the reference solution, in one call to the sandbox."

        def supports(self, environment: Any, model: Any) -> bool:
            return True

        async def start_session(self, env: Any, req: Any, plan: Any) -> Any:
            return env

        async def run_task(self, session: Any, prepared: PreparedTask, req: Any, plan: Any) -> RunResult:
            await session.exec(["sh", "-c", prepared.ground_truth])
            return RunResult(task_id=prepared.task_id, category=prepared.category, status=TaskStatus.COMPLETED)

    HARNESSES.register()(Oracle)
    sys.argv = ["agentcompass", "run", *args]
    sys.exit(main())


def plan(seconds: float) -> None:
    from agentcompass.launcher import build_run_request
    from agentcompass.runtime.config.settings import bootstrap_runtime
    from agentcompass.runtime.planner import Planner
    from agentcompass.runtime.recipes import build_run_recipe_registry

    bootstrap_runtime(data_dir="data", results_dir="results")
    planner = Planner(build_run_recipe_registry([]))
    req = build_run_request(benchmark="swebench_verified", harness="mini_swe_agent", model="m", environment="docker")
    benchmark, harness = BENCHMARKS.create(req.benchmark.id), HARNESSES.create(req.harness.id)
    tasks = benchmark.load_tasks(req)

    count, started = 0, time.perf_counter()
    while count == 0 or time.perf_counter() - started < seconds:
        count += sum(bool(planner.plan(req, task, benchmark, harness).environment.setup.image) for task in tasks)
        if count < len(tasks):
            sys.exit("some plans have no image")
    print(count / (time.perf_counter() - started))


if __name__ == "__main__":
    if sys.argv[1] == "run":
        run(sys.argv[2:])
    else:
        plan(float(sys.argv[2]))
