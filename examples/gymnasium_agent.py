"""Train an agent on the first half of a trace, and score it on the second: `python examples/gymnasium_agent.py`."""

import gymnasium
import numpy as np

import aidrx
from aidrx.live.environment import ENV_ID


def situation(observation):
    """0 just after data, 1 for a silence under 100 ms, and 2 for a longer one."""
    new_data, _, log_idle_ms, *_ = observation
    return 0 if new_data else 1 + int(np.expm1(log_idle_ms) > 100)


def episode(env, table):
    observation, _ = env.reset(seed=0)
    total, over = 0.0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(table[situation(observation)])
        total, over = total + reward, terminated or truncated
    return total


if __name__ == "__main__":
    trace = aidrx.generate("web", duration_s=40)
    env = gymnasium.make(ENV_ID, trace=trace, sleeps_ms=[10, 40, 160])
    table = [2, 2, 2]
    for place in range(len(table)):  # one round of coordinate ascent
        rivals = [[*table[:place], action, *table[place + 1 :]] for action in range(env.action_space.n)]
        table = max(rivals, key=lambda rival: episode(env, rival))
    print("sleeps in ms:", [env.unwrapped.sleeps_ms[action] for action in table])

    agent = env.unwrapped.policy(lambda observation: table[situation(observation)])
    for entry in aidrx.compare(trace, policies=["baseline"], extra=[agent]).entries:
        print(
            f"{entry.name:10} power {entry.mean_power:6.2f}, mean delay {entry.score.mean_delay_ms:5.1f} ms, "
            f"slowdown {entry.slowdown:.0%}"
        )
