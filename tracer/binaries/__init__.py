"""Reading compiled code: cubins with their disassembly and line tables, and host symbols and DWARF."""
