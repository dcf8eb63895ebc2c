#include "codegen/pack.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace search {

namespace {

constexpr float kAluTime = 1.5f;
constexpr float kMemoryTime = 5.1f;
constexpr float kUnextTime = 2.4f;
constexpr float kBranchTime = 5.2f;
// The next fetch overlaps whatever follows the word's last memory access.
constexpr std::array<float, 4> kFetchTime = {1.2f, 2.2f, 3.2f, 4.3f};

constexpr bool fits_last_slot(Op op) { return (static_cast<int>(op) & 3) == 0; }
constexpr bool uses_memory(Op op) { return op >= Op::Literal && op <= Op::Store; }

class Packer {
  public:
    Packer(const Context& context, int origin, Packed& out)
        : context_(context), out_(out), origin_(origin) {
        out_.words.clear();
        out_.labels.clear();
    }

    void add(const Token& token) {
        switch (token.form) {
            case Form::Plain:
            case Form::Access:
                if ((token.hints & kNewWord) && token.op <= Op::Fetch) align();
                plain(token.op, token.argument, token.step);
                break;
            case Form::Point:
                plain(Op::Literal, token.argument);
                plain(token.op);
                break;
            case Form::Snippet:
                snippet(context_.problem.snippets[token.argument], token.op == Op::Literal);
                break;
            case Form::Branch:
                branch_to_label(token.op, token.argument);
                break;
            case Form::Label:
                align();
                label(token.argument) = here();
                break;
            case Form::Repeat:
                repeat(context_.repeats[token.argument]);
                break;
            case Form::Begin:
                clock_ = 0;
                break;
            case Form::End:
                out_.tails[token.argument] = clock_;
                break;
        }
    }

    void snippet(const Snippet& snippet, int skipped) {
        float saved_clock = 0;
        for (const auto [op, argument] : std::span(snippet.code).subspan(skipped)) {
            switch (op) {
                case Op::Align:
                    align();
                    loop_clock_ = clock_;
                    loop_start_ = here();
                    break;
                case Op::Unext:
                case Op::Next:
                    op == Op::Next ? branch_to(op, loop_start_) : plain(op);
                    clock_ += static_cast<float>(argument) * (clock_ - loop_clock_);
                    break;
                case Op::Untimed:
                    argument != 0 ? saved_clock = clock_ : clock_ = saved_clock;
                    break;
                case Op::AddBase:
                    add_base(snippet.table);
                    break;
                case Op::BankPort:
                    plain(Op::Literal, site_of(context_.sites, snippet.table).ports[argument]);
                    break;
                case Op::ReadTable:
                case Op::WriteTable:
                case Op::ReadBank:
                case Op::WriteBank:
                    plain(Op::Fetch);  // only when measuring: real code has these as accesses
                    break;
                case Op::Jump:
                case Op::If:
                case Op::MinusIf:
                    if (slot_ == 3 || (slot_ == 2 && !in_page(here() + argument))) align();
                    branch(op, here() + (slot_ == 0) + argument);
                    break;
                default:
                    plain(op, argument);
            }
        }
    }

    void finish() {
        align();
        for (const auto& [word, target] : forward_) out_.words[word].value = out_.labels[target];
        out_.end = here();
    }

    float clock() const { return clock_; }
    float words() const {
        return static_cast<float>(out_.words.size()) - (slot_ > 0 ? 1 - slot_ / 3.0f : 0);
    }

  private:
    // The address that P holds: past the open word and its literals.
    int here() const { return origin_ + static_cast<int>(out_.words.size()); }
    bool in_page(int target) const { return here() / 8 == target / 8; }

    int& label(int number) {
        if (number >= std::ssize(out_.labels)) out_.labels.resize(number + 1, kNone);
        return out_.labels[number];
    }

    void put(Op op) {
        if (slot_ == 0) {
            open_ = static_cast<int>(out_.words.size());
            out_.words.emplace_back();
            last_memory_slot_ = 0;
        }
        Word& word = out_.words[open_];
        word.slots[slot_] = op;
        word.used = ++slot_;
    }

    void plain(Op op, int literal = 0, int step = kNone) {
        if (op == Op::Return) return branch(op, 0);
        // A sum is wrong unless its operands had a cycle to settle; `+` in slot 3 always has.
        if (!settled_ && (op == Op::MultiplyStep || (op == Op::Add && slot_ != 3))) plain(Op::Nop);
        if (slot_ == 3 && !fits_last_slot(op)) plain(Op::Nop);
        put(op);
        settled_ = op == Op::Nop || op == Op::Unext;
        if (op == Op::Literal) out_.words.push_back({.value = literal});
        if (uses_memory(op) || op == Op::Unext) last_memory_slot_ = slot_ - 1;
        if (step != kNone) {
            out_.delays[step] = std::exchange(clock_, 0.0f);
        } else {
            clock_ += uses_memory(op) ? kMemoryTime : op == Op::Unext ? kUnextTime : kAluTime;
        }
        if (slot_ == 4) {
            clock_ += kFetchTime[last_memory_slot_];
            slot_ = 0;
        }
    }

    void align() {
        while (slot_ != 0) plain(Op::Nop);
    }

    void branch(Op op, int target) {
        put(op);
        out_.words[open_].value = target;
        clock_ += kBranchTime;
        slot_ = 0;
        settled_ = true;
    }

    void branch_to(Op op, int target) {
        if (slot_ == 3 || (slot_ == 2 && (target == kNone || !in_page(target)))) align();
        branch(op, target);
    }

    void branch_to_label(Op op, int number) {
        const int target = label(number);
        branch_to(op, target);
        if (target == kNone) forward_.emplace_back(open_, number);
    }

    void add_base(int table) {
        const int base = site_of(context_.sites, table).base;
        if (base == 0) return;
        const auto span = std::bit_ceil<unsigned>(context_.problem.tables[table].words);
        plain(Op::Literal, base);
        plain(base % span == 0 ? Op::Xor : Op::Add);
    }

    void repeat(const Repeat& loop) {
        plain(Op::Literal, loop.count - 1);
        plain(Op::Push);
        align();
        const int start = here();
        for (const Token& token : loop.body) add(token);
        if (slot_ != 0 && here() == start + 1) return plain(Op::Unext);
        branch_to(Op::Next, start);
    }

    const Context& context_;
    Packed& out_;
    const int origin_;
    int open_ = 0;
    int slot_ = 0;
    int last_memory_slot_ = 0;
    bool settled_ = false;
    float clock_ = 0;
    float loop_clock_ = 0;
    int loop_start_ = 0;
    std::vector<std::pair<int, int>> forward_;
};

}  // namespace

void pack(const Context& context, const Tokens& tokens, int origin, Packed& packed) {
    Packer packer(context, origin, packed);
    for (const Token& token : tokens) packer.add(token);
    packer.finish();
}

void measure(Snippet& snippet) {
    const Problem nothing;
    const std::vector<TableSite> sites = {{snippet.table, 0, {}}};
    const std::vector<Repeat> repeats;
    const Context context{nothing, sites, repeats};
    Packed packed;
    Packer packer(context, 0, packed);
    packer.snippet(snippet, 0);
    snippet.words = packer.words();
    snippet.time = packer.clock();
}

}  // namespace search
