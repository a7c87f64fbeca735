"""The kinds of intruder scene, apart from the simulator so that `--help` can list them at once."""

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
