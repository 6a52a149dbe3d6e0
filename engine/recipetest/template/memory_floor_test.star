"""Tests of one recipe by itself. The golden cases in tests/ run the whole chain."""

load("memory_floor.star", "memory_floor")

def test_a_larger_request_is_left_alone():
    req, task, plan = testing.inputs(env = "docker")
    assert.false(memory_floor.matches(req, task, plan.set(resources = {"memory_mb": "16G"})))
