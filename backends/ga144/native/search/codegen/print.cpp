#include <span>

#include "codegen/spelling.hpp"
#include "codegen/text.hpp"

namespace search {

namespace {

std::string mnemonic(Op op) { return std::string(kMnemonics.at(static_cast<size_t>(op))); }

void add_word(std::string& text, const std::string& word) {
    text += text.empty() ? word : " " + word;
}

std::string instruction_text(Op op, int argument) {
    return op == Op::Literal ? std::to_string(argument) : mnemonic(op);
}

std::string token_text(const Problem& problem, const Token& token,
                       const std::vector<Repeat>& repeats) {
    std::string text;
    switch (token.form) {
        case Form::Plain:
            return instruction_text(token.op, token.argument);
        case Form::Snippet:
            for (const auto [op, argument] : std::span(problem.snippets[token.argument].code)
                                                 .subspan(token.op == Op::Literal)) {
                add_word(text, instruction_text(op, argument));
            }
            return text;
        case Form::Access:
            return mnemonic(token.op) + ":" + address_text(token.argument);
        case Form::Point:
            return address_text(token.argument) + " " + mnemonic(token.op);
        case Form::Branch:
            return mnemonic(token.op) + " L" + std::to_string(token.argument);
        case Form::Label:
            return "L" + std::to_string(token.argument) + ":";
        case Form::Repeat:
            return "(" + std::to_string(repeats[token.argument].count) + ": " +
                   code_text(problem, repeats[token.argument].body, repeats) + ")";
        default:
            return text;
    }
}

std::string phrases_text(const Control& control, const std::vector<int>& sequence, int entry) {
    std::string text;
    for (int i = 0; i < std::ssize(sequence); ++i) {
        const Phrase& phrase = control.phrases[sequence[i]];
        if (i > 0 && i == entry) add_word(text, ">");
        if (!phrase.is_loop()) {
            add_word(text, chain_text(control.chains[phrase.leaf]));
            continue;
        }
        const auto [outer, inner, first_inner] = counters_for(phrase.count);
        std::string count = std::to_string(inner);
        if (outer > 1) count = std::to_string(outer) + "x" + count;
        if (first_inner != inner) count += "-" + std::to_string(inner - first_inner);
        add_word(text, "(" + count + ": " + phrases_text(control, phrase.body, phrase.entry) + ")");
    }
    return text;
}

}  // namespace

std::string address_text(int address) {
    for (const auto& [name, port] : kPorts) {
        if (port == address) return std::string(name);
    }
    return std::to_string(address);
}

std::string code_text(const Problem& problem, const Tokens& tokens,
                      const std::vector<Repeat>& repeats) {
    std::string text;
    for (const Token& token : tokens) add_word(text, token_text(problem, token, repeats));
    return text;
}

std::string chain_text(const Chain& chain) {
    std::string text;
    for (const int block : chain.blocks) text += (text.empty() ? "" : "+") + std::to_string(block);
    return text;
}

std::string control_text(const Control& control) {
    const std::string block = "block " + phrases_text(control, control.block, 0) + "\n";
    if (control.session.empty()) return block;
    return "session " + phrases_text(control, control.session, 0) + "\n" + block;
}

std::string listing(int origin, const std::vector<Word>& words) {
    std::string text;
    for (int address = 0; address < origin; ++address) text += "0\n";
    for (const Word& word : words) {
        std::string line;
        for (int slot = 0; slot < word.used; ++slot) add_word(line, mnemonic(word.slots[slot]));
        if (word.used == 0 || has_target(word.slots[word.used - 1])) {
            add_word(line, address_text(word.value));
        }
        text += line + "\n";
    }
    return text;
}

}  // namespace search
