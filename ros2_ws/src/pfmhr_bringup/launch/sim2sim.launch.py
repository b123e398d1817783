"""One trial against MuJoCo, to watch or to work on the graph. `trials:=50` makes it a full validation."""

from launch import LaunchDescription

from pfmhr_bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("sim2sim", trials="1")
