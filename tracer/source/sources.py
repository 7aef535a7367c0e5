"""The questions that can be put to a program's source."""

from collections.abc import Mapping
from dataclasses import dataclass

from tracer.session.places import Frame, Stack
from tracer.session.signatures import Field
from tracer.source import device, layouts
from tracer.source.activations import Activation, activate
from tracer.source.device import ArrayDeclaration, Guard, Wanted
from tracer.source.flow import Step
from tracer.source.host import AllocationSite, CopySite, HostSites, LaunchSite, Operand
from tracer.source.model import Expr, Function, Variable
from tracer.source.program import Program
from tracer.source.type_names import bare_name, name_in_symbol

_ANY = Wanted()


@dataclass(frozen=True)
class SourceParameter:
    name: str | None
    type: str  # empty where Python gives none
    is_pointer: bool = False
    is_constexpr: bool = False  # Triton compiles it in, so the launch does not pass it


class Sources:
    """Answers from the text of C++ and Python files, by path.

    Stacks are innermost first, and a question is about the first frame whose file is among the texts.
    Kernel names may be mangled, demangled or bare. What cannot be told is None or empty, never a guess.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.program = Program(texts)

    def launch(self, stack: Stack, kernel_name: str) -> LaunchSite | None:
        name, activation = name_in_symbol(kernel_name), activate(self.program, stack)
        parameters = [parameter.name or "" for parameter in self.parameters(kernel_name) or []]
        for level in activation.outwards() if activation else []:
            if site := HostSites(self.program, level).launch(name, parameters):
                return site
            if level.function.name != name:  # nvcc's host stub has the kernel's name and place
                break
        return None

    def allocation(self, stack: Stack) -> AllocationSite | None:
        sites = self._sites(stack)
        return sites.allocation() if sites else None

    def sizing_frame(self, stack: Stack) -> int:
        """The index of the frame that decided an allocation's size, past wrappers that only hand it on."""
        sites = self._sites(stack)
        return (sites.sizing_frame() if sites else None) or 0

    def copy(self, stack: Stack) -> CopySite | None:
        copies = self.copies(stack)
        return copies[0] if len(copies) == 1 else None

    def copies(self, stack: Stack) -> list[CopySite]:
        """All that the frame may mean, as in `x, y = x.cuda(), y.cuda()`, in the order that they run."""
        sites = self._sites(stack)
        return sites.copies() if sites else []

    def call(self, stack: Stack) -> list[Operand]:
        """The operands of the library call that the frame makes."""
        sites = self._sites(stack)
        return sites.call() if sites else []

    def arguments(self, stack: Stack) -> list[Operand]:
        """Those of all the calls that the frame's statement makes."""
        sites = self._sites(stack)
        return sites.arguments() if sites else []

    def operands(self, stack: Stack, text: str = "") -> list[Operand]:
        """All the expressions of the frame's statement, or the one that has this text."""
        sites = self._sites(stack)
        return sites.operands(text) if sites else []

    def only_call(self, name: str) -> Operand | None:
        """The program's one call of a function or a class of that name."""
        functions = (f for unit in self.program.units_naming(name) for f in (unit.top, *unit.functions))
        calls = [call for function in functions for call in function.calls if call.name == name]
        return (
            HostSites(self.program, Activation(calls[0].function)).operand(calls[0])
            if len(calls) == 1
            else None
        )

    def stored(self, stack: Stack) -> list[tuple[Operand, bool]]:
        """What the host's statement stores, and whether it is a container whose elements are stored."""
        sites = self._sites(stack)
        return sites.stored() if sites else []

    def feeding(self, stack: Stack, wanted: Wanted = _ANY) -> list[Step]:
        """The lines that fed the subscripts of a statement's access."""
        activation = activate(self.program, stack)
        return device.feeding(self.program, activation, wanted) if activation else []

    def pointing(self, stack: Stack, wanted: Wanted = _ANY) -> list[Step]:
        """The lines that fed its pointer."""
        activation = activate(self.program, stack)
        return device.pointing(self.program, activation, wanted) if activation else []

    def stored_value(self, stack: Stack) -> list[Step]:
        """The lines that fed the value that a statement stores."""
        activation = activate(self.program, stack)
        return device.stored_value(self.program, activation) if activation else []

    def arrays_at(self, stack: Stack) -> list[ArrayDeclaration]:
        """The local and shared arrays that a statement indexes, directly or through pointers."""
        activation = activate(self.program, stack)
        return device.arrays_at(self.program, activation) if activation else []

    def guards(self, stack: Stack, launch: Stack = ()) -> list[Guard]:
        """The conditions around a statement and the early exits before it, innermost first."""
        activation = activate(self.program, stack + launch)
        return device.guards(self.program, activation, len(stack)) if activation else []

    def expressions_at(self, file: str, line: int) -> list[Expr]:
        """Those that start on a line."""
        functions = self.program.functions_at(Frame(file=file, line=line))
        statements = (s for f in functions for s in f.statements if s.line <= line <= s.end_line)
        return [expr for statement in statements for expr in statement.expressions if expr.line == line]

    def calls_before(self, frame: Frame) -> list[tuple[str, int]]:
        """The names and lines of those on the earlier lines of the frame's function."""
        statements = (s for f in self.program.functions_at(frame) for s in f.statements)
        parts = (part for s in statements for expr in s.expressions for part in expr.walk())
        calls = (
            (part.name, part.line) for part in parts if part.kind == "call" and part.line < (frame.line or 0)
        )
        return sorted(set(calls), key=lambda call: call[::-1])

    def captured_member(self, stack: Stack) -> str | None:
        """The member by which a lambda's statement makes it capture `this`."""
        activation = activate(self.program, stack)
        if (
            activation is None
            or not activation.function.made_by
            or "*this" in activation.function.made_by.text
        ):
            return None
        names = (expr for statement in activation.statements() for expr in statement.expressions)
        owner = self.program.owner(activation.function)
        return next(
            (
                e.name
                for e in names
                if e.kind == "name" and not e.variable and self.program.field(owner, e.name)
            ),
            None,
        )

    def file_defining(self, function: str, line: int) -> str | None:
        """The one file in which that line lies inside a function of that name."""
        files = {
            unit.file
            for unit in self.program.units_naming(function)
            if (found := self._function_at(unit.file, line)) and found.name == function
        }
        return files.pop() if len(files) == 1 else None

    def declaration(self, name: str) -> tuple[str, int] | None:
        """The file and line of a global variable."""
        variable = self._global(name)
        return (variable.function.unit.file, variable.line) if variable else None

    def layout(self, name: str, size: int) -> Field | None:
        """The members of a global variable of `size` bytes, as those of a pointer to its elements."""
        variable = self._global(name)
        return layouts.describe(self.program, variable, size) if variable else None

    def loop_variable(self, file: str, line: int) -> tuple[str, int] | None:
        """The counter of the innermost loop around a line, and the line of that loop."""
        function = self._function_at(file, line)
        loops = [b for b in function.blocks if b.is_loop and b.line <= line <= b.end_line] if function else []
        return (loops[-1].counter.name, loops[-1].line) if loops and loops[-1].counter else None

    def parameters(self, kernel_name: str) -> list[SourceParameter] | None:
        """Those of a kernel's definition; None if there is none, or if overloads disagree."""
        lists = {
            tuple(
                SourceParameter(p.name or None, p.type, p.is_pointer, "constexpr" in p.type)
                for p in kernel.parameters
            )
            for kernel in self._kernels(kernel_name)
            if not any(parameter.is_pack for parameter in kernel.parameters)
        }
        return list(lists.pop()) if len(lists) == 1 else None

    def locate_embedded(self, kernel_name: str) -> tuple[str, int] | None:
        """The Python file with the string that defines a kernel, and the line on which that starts."""
        units = {kernel.unit for kernel in self._kernels(kernel_name) if kernel.unit.is_embedded}
        unit = units.pop() if len(units) == 1 else None
        return (unit.file, unit.first_line) if unit and unit.has_true_lines else None

    def _global(self, name: str) -> Variable | None:
        found = (self.program.global_variable(name, unit) for unit in self.program.units_naming(name))
        return next(filter(None, found), None)

    def _kernels(self, kernel_name: str) -> list[Function]:
        name = name_in_symbol(kernel_name)
        named = [f for unit in self.program.units_naming(name) for f in unit.functions if f.name == name]
        return [function for function in named if function.is_kernel]

    def _function_at(self, file: str, line: int) -> Function | None:
        return next(iter(self.program.functions_at(Frame(file=file, line=line))), None)

    def _sites(self, stack: Stack) -> HostSites | None:
        activation = activate(self.program, stack)
        if activation is None:
            return None
        entered = stack[activation.frame - 1].function if activation.frame else None
        return HostSites(self.program, activation, bare_name(entered or ""))
