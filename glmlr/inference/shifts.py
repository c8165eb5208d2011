"""Rows of the design that stand for an effect: derivatives dφ/dx, or φ with a variable set.

Only the columns that read the variable are built, and only once where all the rows agree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Protocol, TypeAlias

import numpy as np

from glmlr.core.arrays import Array, Matrix
from glmlr.core.block import Block
from glmlr.data.columns import Level
from glmlr.data.table import Table
from glmlr.formula.layout import Layout
from glmlr.inference.groups import column_of
from glmlr.inference.roles import Role, restricted
from glmlr.inference.slopes import derivative
from glmlr.inference.variables import Variable


class Shift(Protocol):
    """A matrix Z of rows × design columns for each of some effects."""

    def times(self, vectors: Array) -> Array:
        """Z·θ for each row θ: vectors × effects × rows, or × 1 if the rows agree."""

    def gather(self, residuals: Array) -> Array:
        """Zᵀr, from … × effects (or 1 for all) × rows to … × effects × design columns."""


@dataclass(frozen=True)
class Uniform:
    """The same in every row."""

    rows: Array  # effects × design columns

    def times(self, vectors: Array) -> Array:
        return (self.rows @ vectors.T).T[..., None]

    def gather(self, residuals: Array) -> Array:
        return residuals.sum(axis=-1, keepdims=True) * self.rows


@dataclass(frozen=True)
class Varying:
    """Each effect's Z is a sum of blocks, each of which comes with its layout's basis."""

    effects: Sequence[Sequence[tuple[Matrix, Block]]]

    def times(self, vectors: Array) -> Array:
        sums = [sum(x.times((basis @ vectors.T).T) for basis, x in terms) for terms in self.effects]
        return np.stack(sums, axis=1)

    def gather(self, residuals: Array) -> Array:
        *leading, _, count = residuals.shape
        each = np.moveaxis(residuals, -2, 0).reshape(-1, math.prod(leading), count)
        sums = [
            sum((basis.T @ x.transposed_times(own).T).T for basis, x in terms)
            for own, terms in zip(cycle(each), self.effects, strict=False)
        ]
        return np.stack(sums, axis=1).reshape(*leading, len(sums), -1)


@dataclass(frozen=True)
class PlainSlopes:
    """The derivatives in variables that are each one column of the design."""

    roles: Sequence[Role]

    def __len__(self) -> int:
        return len(self.roles)

    @cached_property
    def _shift(self) -> Shift:
        rows = np.zeros((len(self), len(self.roles[0].whole.columns)))
        rows[np.arange(len(self)), [role.pieces[0].start for role in self.roles]] = 1.0
        return Uniform(rows)

    def on(self, table: Table) -> Shift:
        return self._shift


@dataclass(frozen=True)
class Slope:
    """The derivative in one variable, by the product rule over the numeric factors that read it."""

    role: Role
    variable: Variable

    def __len__(self) -> int:
        return 1

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        """For each such factor, the pieces that it is in."""
        design, pieces = self.role.whole, self.role.pieces
        return {
            name: Layout(restricted(design, [piece for piece in pieces if name in piece.factors]))
            for name in self.role.expressions
            if design.factors[name].levels is None
        }

    def on(self, table: Table) -> Shift:
        terms, values = [], self.role.design.evaluate(table)
        for name, layout in self.layouts.items():
            node = self.role.expressions[name]
            if node.column is None:
                slopes = derivative(self.role.whole, node, self.variable, table)
            else:
                slopes = np.ones(len(table))
            terms.append((layout.basis, layout.assemble({**values, name: slopes}, len(table))))
        return Varying([terms])


@dataclass(frozen=True)
class Settings:
    """A variable's own columns when every row is given each of some values in turn."""

    role: Role
    values: Sequence[Level]

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def table(self) -> Table:
        name = self.role.variable
        return Table.of({name: column_of(self.role.whole, name, self.values)})

    @cached_property
    def _uniform(self) -> Shift:
        return Uniform(self.role.rows(self.table))

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.role.design)

    def on(self, table: Table) -> Shift:
        role, layout = self.role, self._layout
        if not role.partners:
            return self._uniform
        values, effects = role.design.evaluate(table), []
        partners = {name: table[name] for name in role.partners}
        own = replace(
            role.design, factors={name: role.whole.factors[name] for name in role.expressions}
        )
        for place in range(len(self)):
            column = self.table[role.variable][np.full(len(table), place)]
            changed = own.evaluate(Table.of({**partners, role.variable: column}))
            effects.append([(layout.basis, layout.assemble(values | changed, len(table)))])
        return Varying(effects)


Plan: TypeAlias = PlainSlopes | Slope | Settings
