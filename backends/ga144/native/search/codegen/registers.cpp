#include "codegen/registers.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace search {

namespace {

constexpr int kNever = std::numeric_limits<int>::max();

bool clobbers_a(const Problem& problem, const Token& token) {
    if (token.form == Form::Snippet) return problem.snippets[token.argument].clobbers_a;
    return token.form == Form::Plain && (token.op == Op::SetA || token.op == Op::A);
}

class Assigner {
  public:
    Assigner(const Problem& problem, const Tokens& code, Pointers entry, Pointers exit,
             int return_depth, Tokens& out)
        : problem_(problem),
          code_(code),
          now_(entry),
          exit_(exit),
          return_depth_(static_cast<int8_t>(return_depth)),
          out_(out) {
        a_free_from_ = b_free_from_ = static_cast<int>(out.size());
    }

    void run() {
        for (int index = 0; index < std::ssize(code_); ++index) {
            if (code_[index].form == Form::Access) {
                access(index);
                continue;
            }
            out_.push_back(code_[index]);
            if (clobbers_a(problem_, code_[index])) {
                now_.a = kNone;
                a_free_from_ = static_cast<int>(out_.size());
            }
        }
        if (exit_.b != kNone && exit_.b != now_.b) point(false, exit_.b);
        if (exit_.a != kNone && exit_.a != now_.a && !step_a_to(exit_.a)) point(true, exit_.a);
    }

  private:
    // When `address` would next be of use if it stayed in A or in B.
    int next_use(int address, bool in_a, int after) const {
        if (address == kNone) return kNever;
        for (int index = after + 1; index < std::ssize(code_); ++index) {
            const Token& token = code_[index];
            if (token.form == Form::Access) {
                if (token.argument == address) return index;
                if (in_a && !is_port(address) && token.argument == address + 1) return index;
            } else if (in_a && clobbers_a(problem_, token)) {
                return kNever;
            }
        }
        return (in_a ? exit_.a : exit_.b) == address ? static_cast<int>(code_.size()) : kNever;
    }

    // Belady's rule: give up the address that is needed later.
    bool prefers_a(int index) const {
        const int address = code_[index].argument;
        const int a_needed = next_use(now_.a, true, index);
        const int b_needed = next_use(now_.b, false, index);
        const int again_in_a = next_use(address, true, index);
        const int again_in_b = next_use(address, false, index);
        // Only A steps through RAM, and only B survives a snippet that needs A.
        if (again_in_a < again_in_b && again_in_a < a_needed) return true;
        if (again_in_b < again_in_a && again_in_b < b_needed) return false;
        if (a_needed != b_needed) return a_needed > b_needed;
        return address != exit_.b;
    }

    // Reaches the next RAM word for nothing, by letting A's last access increment it.
    bool step_a_to(int address) {
        if (is_port(address) || now_.a != address - 1 || now_.a == kNone) return false;
        if (last_a_access_ != a_free_from_ - 1) return false;
        Op& op = out_[last_a_access_].op;
        op = op == Op::Fetch ? Op::FetchPlus : Op::StorePlus;
        now_.a = address;
        return true;
    }

    // A node idles before it receives, so that is the time to prepare for what follows.
    void point(bool in_a, int address, bool late = false) {
        int position = static_cast<int>(out_.size());
        if (!late && last_receive_ >= (in_a ? a_free_from_ : b_free_from_))
            position = last_receive_;
        const int8_t depth = position > 0 ? out_[position - 1].return_peak : return_depth_;
        out_.insert(out_.begin() + position,
                    {Form::Point, in_a ? Op::SetA : Op::SetB, depth, kNone, address});
        for (int* index : {&last_receive_, &last_a_access_}) *index += *index >= position;
        for (int* index : {&a_free_from_, &b_free_from_}) *index += *index > position;
        (in_a ? now_.a : now_.b) = address;
    }

    void access(int index) {
        Token token = code_[index];
        const int address = std::exchange(token.argument, 0);
        bool in_a = address == now_.a;
        if (!in_a && address != now_.b) {
            in_a = step_a_to(address);
            // A receive has a wait of its own to hide it in.
            const bool receives = token.op == Op::Fetch && token.step != kNone;
            const bool late = receives != ((token.hints & kPointLate) != 0);
            if (!in_a) point(in_a = prefers_a(index), address, late);
        }
        const int position = static_cast<int>(out_.size());
        if (token.op == Op::Fetch && token.step != kNone) last_receive_ = position;
        if (in_a) {
            last_a_access_ = position;
        } else {
            token.op = token.op == Op::Fetch ? Op::FetchB : Op::StoreB;
        }
        (in_a ? a_free_from_ : b_free_from_) = position + 1;
        token.form = Form::Plain;
        out_.push_back(token);
    }

    const Problem& problem_;
    const Tokens& code_;
    Pointers now_;
    const Pointers exit_;
    const int8_t return_depth_;
    Tokens& out_;
    int a_free_from_;
    int b_free_from_;
    int last_a_access_ = -2;
    int last_receive_ = kNone;
};

}  // namespace

Pointers wanted_pointers(const Problem& problem, const Tokens& code, bool other_way) {
    int first = kNone;
    bool a_lost = false;
    for (const Token& token : code) {
        a_lost |= clobbers_a(problem, token);
        if (token.form != Form::Access || token.argument == first) continue;
        if (first == kNone) {
            first = token.argument;
            if (a_lost) break;
            continue;
        }
        if (a_lost) return other_way ? Pointers{first, token.argument} : Pointers{kNone, first};
        const auto claim_to_b = [&](int address) {
            return is_port(address) * std::ranges::count_if(code, [&](const Token& other) {
                       return other.form == Form::Access && other.argument == address;
                   });
        };
        const bool first_in_b = (claim_to_b(first) > claim_to_b(token.argument)) != other_way;
        return first_in_b ? Pointers{token.argument, first} : Pointers{first, token.argument};
    }
    return {kNone, first};
}

void assign_registers(const Problem& problem, const Tokens& code, Pointers entry, Pointers exit,
                      int return_depth, Tokens& out) {
    Assigner(problem, code, entry, exit, return_depth, out).run();
}

}  // namespace search
