"""How time and energy change with the supply. The simulator's model is for 1.8 V."""

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dfc.backends.ga144.machine.simulate import Figures

MODEL_VOLTS = 1.8
HIGHEST_RECOMMENDED_VOLTS = 2.0

# Of the published ratios, those measured on AES promise least. One applies to all instructions.
TIME_RATIOS = {MODEL_VOLTS: 1.0, 2.0: 0.91, 2.2: 0.84}


def at_supply(figures: "Figures", volts: float) -> "Figures":
    time, energy = TIME_RATIOS[volts], (volts / MODEL_VOLTS) ** 2
    return replace(
        figures,
        cold_latency_ns=figures.cold_latency_ns * time,
        latency_ns=figures.latency_ns * time,
        throughput_mbps=figures.throughput_mbps / time,
        energy_nj=figures.energy_nj * energy,
        energy_low_nj=figures.energy_low_nj * energy,
    )


def supply_notes(volts: float) -> tuple[str, ...]:
    if volts <= HIGHEST_RECOMMENDED_VOLTS:
        return ()
    return (f"{volts} V is outside the recommended supply of 1.62 to 2.0 V; the limit is 2.3 V",)
