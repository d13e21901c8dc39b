"""What training needs to know of each kind of step that has models. A new kind is one module.

Each has `SUITES` and `scene`. One with a critic also has `STAGES`, `stages`, `vary` and `SHARE`.
"""

from typing import Any

from planner.bundle import Skill
from training.skills import gate, grasp, throw

SKILLS: dict[Skill, Any] = {"grasp": grasp, "throw": throw, "gate": gate}
