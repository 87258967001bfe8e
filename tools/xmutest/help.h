#pragma once

#include <span>
#include <string>

#include "subcommands.h"

namespace xmutest {

inline constexpr const char* kConfigHelp = "JSON file or preset (hindi, telugu, english); flags override its options";

std::string format_program_help(std::span<const Subcommand> subcommands);
/// Lists only the main options unless `show_all` is set.
std::string format_subcommand_help(const Subcommand& subcommand, bool show_all);
/// The Markdown of docs/options.md.
std::string format_reference_page(std::span<const Subcommand> subcommands);

}  // namespace xmutest
