"""The old home of `used_levels`, until its last importer has moved."""

from olsformula.design.groupings import used_levels as used_levels
