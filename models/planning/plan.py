"""The file that `wearwatch plan` writes and a fleet loads."""

from functools import cached_property
from pathlib import Path

import msgspec

from models.core.envelope import Format
from models.core.stored import read_stored
from models.planning.asset_names import AssetNames
from models.planning.next_work import FEATURES, Habits

FORMAT = Format("file")
PLAN_FILE = "plan.json"


class Stock(msgspec.Struct, frozen=True):
    """A row of the parts table."""

    count: float | None = None
    lead_days: float | None = None
    price: float | None = None


class Plan(msgspec.Struct, kw_only=True, dict=True):
    """A fleet's maintenance habits, kits and histories. Activities are numbered by `activities`."""

    format: int = FORMAT.version
    activities: list[str]
    habits: Habits
    kits: list[dict[str, float]]  # per activity: part and usual quantity
    stock: dict[str, Stock]  # by `name_key` of the part
    histories: dict[str, tuple[list[int], list[int]]]  # per asset: rising days, and activities
    end: int  # the log's last day

    def __post_init__(self) -> None:
        habits, count = self.habits, len(self.activities)
        lists = (self.kits, habits.share, habits.unforeseen, habits.intervals, habits.after)
        codes = {link.activity for chain in habits.chains for link in chain.links}
        codes.update(*(done for _, done in self.histories.values()))
        if (
            any(len(entries) != count for entries in lists)
            or not codes <= set(range(count))
            or any(len(days) != len(done) for days, done in self.histories.values())
            or any(len(chain.links) < 2 or not chain.delays for chain in habits.chains)
            or len(habits.weights or FEATURES) != len(FEATURES)
        ):
            raise ValueError("its lists don't match each other")

    def history(self, asset: str) -> tuple[list[int], list[int]]:
        """Return an asset's logged work, also under another spelling of its name."""
        known = asset if asset in self.histories else self._names.find(asset)
        return self.histories.get(known or "", ([], []))

    @cached_property
    def _names(self) -> AssetNames:
        return AssetNames(self.histories)


def name_key(name: str) -> str:
    """Return what two spellings of an activity or part share: letter case and spacing aside."""
    return " ".join(name.split()).casefold()


def load_plan(folder: str | Path) -> Plan:
    """Return the plan in a folder that `wearwatch plan --out` wrote."""
    path = Path(folder)
    remedy = "Make it with `wearwatch plan FILE --out FOLDER`, and name that folder."
    return read_stored(path if path.is_file() else path / PLAN_FILE, Plan, FORMAT, remedy)
