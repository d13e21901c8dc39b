"""From the tick's command to forces: link delays, PX4's rate loop and mixer, rotors and air."""

import math
from typing import Annotated

from common.kernel import inlined
from common.records import Array, Record
from common.rotations import quat, rotate
from common.vectors import GRAVITY, Stored3, Vec3, add_scaled, clamp, dot, put, vec
from common.vehicle import QUADRANTS, Vehicle
from flight.tick import TICK_PERIOD, Command
from sim.draws import GUST, Draws
from sim.plant import STEP, STEPS_PER_TICK, Drive, Plant

COMMANDS_IN_TRANSIT = 16

Motors = tuple[float, float, float, float]  # 0 to 1, in the order of QUADRANTS

# PX4's defaults: IMU_GYRO_CUTOFF, IMU_DGYRO_CUTOFF and MC_RR_INT_LIM.
_GYRO_SMOOTHING = 1 - math.exp(-math.tau * 40.0 * STEP)
_DERIVATIVE_SMOOTHING = 1 - math.exp(-math.tau * 30.0 * STEP)
_INTEGRAL_LIMIT = 0.3
# Each rotor's share of roll, pitch and yaw. As in PX4, the front left one turns clockwise.
_MIX = tuple((y / math.sqrt(2), -x / math.sqrt(2), 1.0 * x * y) for x, y in QUADRANTS)


class Airframe(Record):
    rate_p: Stored3
    rate_i: Stored3
    rate_d: Stored3
    authority: Stored3  # N m, with the episode's thrust scale
    max_thrust: float  # N a rotor, likewise
    rotor_response: float  # the share of its error that a rotor makes up in a step
    drag: float
    gust_memory: float  # a tick
    gust_strength: float
    command_delay: float
    servo_delay: float
    backlash: float
    rate: Stored3  # filtered
    angular_acceleration: Stored3
    integral: Stored3
    rotors: Annotated[Array, 4]  # 0 to 1
    gust: Stored3
    # By tick: rates, thrust, joints and finger.
    in_transit: Annotated[Array, COMMANDS_IN_TRANSIT, 8]


def build_airframe(vehicle: Vehicle, draws: Draws) -> Airframe:
    """Return it at rest. It hovers on the nominal thrust until the first command arrives."""
    hover = vehicle.body.mass * GRAVITY / (4 * vehicle.rotors.max_thrust)
    airframe = Airframe.new(
        rate_p=vehicle.autopilot.rate_p,
        rate_i=vehicle.autopilot.rate_i,
        rate_d=vehicle.autopilot.rate_d,
        authority=[draws.thrust_scale * torque for torque in vehicle.torque_authority],
        max_thrust=draws.thrust_scale * vehicle.rotors.max_thrust,
        rotor_response=1 - math.exp(-STEP / draws.rotor_lag),
        drag=draws.drag,
        gust_memory=math.exp(-TICK_PERIOD / draws.gust_correlation),
        gust_strength=draws.gust,
        command_delay=draws.command_delay,
        servo_delay=draws.servo_delay,
        backlash=draws.backlash,
        rotors=hover,
    )
    airframe.in_transit[:, 3] = hover
    return airframe


@inlined
def send(airframe: Airframe, ticks: int, command: Command) -> None:
    slot = airframe.in_transit[ticks % COMMANDS_IN_TRANSIT]
    put(slot, vec(command.rates))
    put(slot[4:], vec(command.joints))
    slot[3], slot[7] = command.thrust, command.finger


@inlined
def blow(airframe: Airframe, noise: Array, first: bool) -> None:
    """Advance the gust by a tick."""
    memory = 0.0 if first else airframe.gust_memory
    fresh = airframe.gust_strength * math.sqrt(1.0 - memory**2)
    for axis in range(3):
        airframe.gust[axis] = memory * airframe.gust[axis] + fresh * noise[GUST + axis]


@inlined
def actuate(airframe: Airframe, plant: Plant, step: int, drive: Drive) -> None:
    drive_servos(airframe, step, drive)
    for leg in range(3):  # within its play, a joint feels no pull
        play = 0.5 * airframe.backlash
        drive.joints[leg] -= clamp(drive.joints[leg] - plant.joints[leg], -play, play)
    setpoint = airframe.in_transit[_arrived(step, airframe.command_delay)]
    roll = _rate_loop(airframe, 0, setpoint[0], plant.w_WB_B[0])
    pitch = _rate_loop(airframe, 1, setpoint[1], plant.w_WB_B[1])
    yaw = _rate_loop(airframe, 2, setpoint[2], plant.w_WB_B[2])
    thrust, torque = _desaturate(setpoint[3], (roll, pitch, yaw))
    motors = (
        thrust + dot(_MIX[0], torque),
        thrust + dot(_MIX[1], torque),
        thrust + dot(_MIX[2], torque),
        thrust + dot(_MIX[3], torque),
    )
    drive_rotors(airframe, plant, motors, drive)


@inlined
def drive_servos(airframe: Airframe, step: int, drive: Drive) -> None:
    servos = airframe.in_transit[_arrived(step, airframe.servo_delay)]
    put(drive.joints, vec(servos[4:]))
    drive.finger = servos[7]


@inlined
def drive_rotors(airframe: Airframe, plant: Plant, motors: Motors, drive: Drive) -> None:
    lift, torque = 0.0, (0.0, 0.0, 0.0)
    for rotor in range(4):
        mix, wanted = _MIX[rotor], clamp(motors[rotor], 0.0, 1.0)
        airframe.rotors[rotor] += airframe.rotor_response * (wanted - airframe.rotors[rotor])
        lift += airframe.max_thrust * airframe.rotors[rotor]
        torque = add_scaled(torque, airframe.rotors[rotor], (mix[0] / 2, mix[1] / 2, mix[2] / 4))
    for axis in range(3):
        drive.torque_B[axis] = airframe.authority[axis] * torque[axis]
    air = add_scaled(vec(airframe.gust), -airframe.drag, vec(plant.v_WB))
    put(drive.force_W, add_scaled(air, 1.0, rotate(quat(plant.q_WB), (0.0, 0.0, lift))))


@inlined
def _arrived(step: int, delay: float) -> int:
    """Return the slot of the newest command that is `delay` old by the middle of this step."""
    sent = math.floor((step + 0.5 - delay / STEP) / STEPS_PER_TICK)
    return sent % COMMANDS_IN_TRANSIT


@inlined
def _rate_loop(airframe: Airframe, axis: int, wanted: float, rate: float) -> float:
    change = _GYRO_SMOOTHING * (rate - airframe.rate[axis])
    airframe.rate[axis] += change
    slope = airframe.angular_acceleration
    slope[axis] += _DERIVATIVE_SMOOTHING * (change / STEP - slope[axis])
    error = wanted - airframe.rate[axis]
    integral = airframe.integral[axis] + airframe.rate_i[axis] * error * STEP
    airframe.integral[axis] = clamp(integral, -_INTEGRAL_LIMIT, _INTEGRAL_LIMIT)
    return (
        airframe.rate_p[axis] * error
        + airframe.integral[axis]
        - airframe.rate_d[axis] * slope[axis]
    )


@inlined
def _desaturate(thrust: float, torque: Vec3) -> tuple[float, Vec3]:
    """As PX4 without air mode: give up thrust first but never add any, then tilt. Yaw is last."""
    roll, pitch, yaw = torque
    swing = (abs(roll) + abs(pitch)) / math.sqrt(2.0)
    thrust = min(thrust, max(1.0 - swing, 0.5))
    room = min(thrust, 1.0 - thrust)
    if swing > room:
        return thrust, (roll * room / swing, pitch * room / swing, 0.0)
    return thrust, (roll, pitch, clamp(yaw, swing - room, room - swing))
