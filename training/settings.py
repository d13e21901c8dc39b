"""How much work each stage of a run does, for each skill."""

import msgspec

ENOUGH_SCENES = 100  # of each suite, on which a critic must prove itself to become the default


class Sizes(msgspec.Struct, frozen=True):
    solves: int  # scenes solved from the heuristic seed, for the offline prior
    prior_steps: int  # of the optimiser; a round of evolution takes a third, of aligning all
    candidates: tuple[int, ...]  # for each scene, in each round of evolution
    aligning_candidates: tuple[int, ...]  # likewise, with the critic as the cost
    replay: int  # labels kept; the rounds of an evolution replace them all
    aligning_replay: int  # more, as the default method's speed rests on this prior
    executions: tuple[int, ...]  # in each round; all but the first fly what the critic finds
    critic_steps: int
    evaluation_scenes: int  # of each suite, for each method that could be the default
    shard: int  # scenes a job, and a file

    def scaled(self, share: float) -> "Sizes":
        """Return that share of the work, with an evaluation still large enough to choose by."""
        counts = "solves", "prior_steps", "replay", "aligning_replay", "critic_steps"
        return msgspec.structs.replace(
            self,
            executions=tuple(round(share * count) for count in self.executions),
            evaluation_scenes=max(round(share * self.evaluation_scenes), ENOUGH_SCENES),
            **{name: round(share * getattr(self, name)) for name in counts},
        )


FULL = Sizes(
    solves=12_000,
    prior_steps=24_000,
    candidates=(6, 5, 4, 3),
    aligning_candidates=(2, 1, 1),
    replay=12_000,
    aligning_replay=42_000,
    executions=(184_000, 48_000, 44_000),
    critic_steps=24_000,
    evaluation_scenes=400,
    shard=250,
)
QUICK = Sizes(
    solves=400,
    prior_steps=450,
    candidates=(3, 2),
    aligning_candidates=(2,),
    replay=400,
    aligning_replay=200,
    executions=(1_200, 200),
    critic_steps=400,
    evaluation_scenes=4,
    shard=50,
)
