"""The kinds of scene, apart from the simulators so that `--help` can list them at once."""

KINDS = {
    "daylight": "one person or animal, from a hovering camera",
    "night": "the same, with slow and noisy pixels",
    "multi": "a walker and a drone, at night",
    "lighting": "a searchlight, flashes and a mains lamp, at night",
    "pan": "the camera pans at 45 px/s",
    "shake": "the camera swings to and fro at up to about 100 px/s",
    "crossing": "two walkers pass each other",
    "occlusion": "a walker passes behind a pole",
    "slow": "a creeping intruder and a running one",
}
OBSTACLE_KINDS = {
    "box": "a low box dead ahead, before a far wall",
    "wobble": "the same, from a camera that wobbles by 1.5°",
    "comer": "the box comes at a still camera",
    "pole": "a pole, in the way or just beside it",
    "door": "a wall with an open doorway ahead",
    "corridor": "walls slide past, up to a dead end",
}
