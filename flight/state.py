"""What the tick is told once, and what it remembers."""

from common.records import Record
from common.vectors import Stored3
from estimation.filter import Estimate, FilterParameters
from estimation.observers import Disturbances, ObserverParameters
from flight.arm_control import ArmControl, ArmGains
from flight.controller import Control, Gains
from flight.grip import Gripping
from flight.reference import Reference


class Parameters(Record):
    filter: FilterParameters
    observers: ObserverParameters
    gains: Gains
    arm: ArmGains
    rest: Stored3
    rest_joints: Stored3
    stowed_joints: Stored3
    finger_open: float
    finger_closed: float
    max_load: float  # as a share of the vehicle's weight; a heavier object is let go
    battery_reserve: float  # as a share of a full charge; with less the vehicle lands


class State(Record):
    phase: int
    cause: int  # the Event that led to it
    since: float
    last_tick: float
    last_pose: float  # when one was last believed
    last_imu: float  # likewise a sample of the IMU
    last_serial: int  # of the last plan offered
    dropped_serial: int  # of the last that was not flown
    gripping: Gripping
    arm_failed: bool
    arm_authority: float
    cruise_scale: float  # the thrust scale, smoothed, from before the floor could disturb it
    borne_for: float  # s that something besides the rotors has carried the vehicle
    estimate: Estimate
    disturbances: Disturbances
    control: Control
    arm: ArmControl
    reference: Reference
