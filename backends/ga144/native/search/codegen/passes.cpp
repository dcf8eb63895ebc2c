#include "codegen/passes.hpp"

#include <algorithm>
#include <stdexcept>

#include "codegen/text.hpp"

namespace search {

namespace {

std::string stack_text(const Problem& problem, const NodeCompiler& compiler) {
    std::string text;
    const std::vector<Chain>& chains = compiler.control().chains;
    for (int chain = 0; chain < std::ssize(chains); ++chain) {
        // The one chain of a node without control serves for all its blocks.
        if (chains.size() > 1) text += chain_text(chains[chain]) + ": ";
        text += code_text(problem, compiler.stack_code(chain), {}) + "\n";
    }
    return text;
}

std::string image_text(const NodeImage& image) {
    std::string text = "\\ p=" + std::to_string(image.start);
    if (image.pointers.a != kNone) text += " a=" + address_text(image.pointers.a);
    if (image.pointers.b != kNone) text += " b=" + address_text(image.pointers.b);
    if (image.stack_cells > 0) text += " stack=" + std::to_string(image.stack_cells);
    return text + "\n" + listing(image.origin, image.code);
}

std::string compile(ParsedSchedule schedule, bool stops_at_stack) {
    if (schedule.job.steps.empty()) throw std::invalid_argument("the node has no steps");
    NodeCompiler compiler(schedule.problem);
    NodeCost cost;
    compiler.compile(schedule.job, schedule.prefers_stack, cost);
    if (cost.has_code && stops_at_stack) return stack_text(schedule.problem, compiler);
    return cost.words > kRamWords ? "does not fit\n" : image_text(compiler.image(schedule.job));
}

std::string with_registers(const ParsedCode& code) {
    const Problem problem;
    Tokens out;
    assign_registers(problem, code.tokens, code.entry, code.exit, code.return_depth, out);
    return code_text(problem, out, code.repeats) + "\n";
}

// A node stops as soon as it fits, but this goes on for as long as there are words to save.
std::string outlined(const ParsedCode& code) {
    const auto is_plain = [](const Token& token) { return token.form == Form::Plain; };
    if (!std::ranges::all_of(code.tokens, is_plain)) {
        throw std::invalid_argument("outlining takes straight-line code that has its registers");
    }
    const Problem problem;
    Outliner outliner(problem);
    ChainCode chain{code.tokens, 1};
    Outlined parts;
    std::vector<Surcharge> surcharges;
    while (outliner.outline_once({&chain, 1}, parts, surcharges) > 0) surcharges.clear();
    std::string text;
    for (size_t i = 0; i < parts.subroutines.size(); ++i) {
        text += "L" + std::to_string(i) + ": ";
        text += code_text(problem, parts.subroutines[i], parts.repeats) + " ;\n";
    }
    return text + code_text(problem, chain.code, parts.repeats) + "\n";
}

std::string packed(const ParsedCode& code) {
    Packed out;
    out.delays.resize(code.transfers);
    pack({{}, {}, code.repeats}, code.tokens, 0, out);
    return listing(0, out.words);
}

}  // namespace

std::string run_pass(const std::string& pass, const std::string& text) {
    if (pass == "control") {
        const ParsedSchedule schedule = parse_schedule(text);
        return control_text(derive_control(schedule.problem, schedule.blocks));
    }
    if (pass == "stack" || pass == "node") return compile(parse_schedule(text), pass == "stack");
    if (pass == "registers") return with_registers(parse_code(text));
    if (pass == "outline") return outlined(parse_code(text));
    if (pass == "pack") return packed(parse_code(text));
    throw std::invalid_argument("there is no pass `" + pass + "`");
}

}  // namespace search
