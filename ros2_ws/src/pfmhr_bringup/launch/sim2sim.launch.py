"""One trial against MuJoCo, to watch or to work on the graph. `trials:=50` makes it a full validation."""

from launch import LaunchDescription

from pfmhr_bringup.launching import sim2sim_description


def generate_launch_description() -> LaunchDescription:
    return sim2sim_description(trials="1")
