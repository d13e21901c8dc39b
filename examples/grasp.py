from planner.mission import load_mission
from planner.planning import Planner
from sim.simulator import Simulator

mission = load_mission("examples/grasp.toml")
trajectory = Planner().plan(mission)
print("tool at the grasp:", trajectory.sample(trajectory.events[0].t).tool.round(2))
print(Simulator().fly(mission, trajectory).outcome)
