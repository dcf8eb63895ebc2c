#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>

#include "codegen/spelling.hpp"
#include "codegen/text.hpp"

namespace search {

namespace {

constexpr int kLargestWord = (1 << 18) - 1;
constexpr int kLastBlock = 9999;
constexpr int kDeepestNest = 30;
constexpr size_t kLongestText = 30'000;  // which keeps a step's number within a token's 16 bits

// The words of a text, line by line. A bracket is a word, and `#` starts a comment.
class Reader {
  public:
    explicit Reader(const std::string& text) : lines_(text) {
        require(text.size() <= kLongestText, "the text is too long");
    }

    bool next_line() {
        words_.clear();
        next_ = 0;
        for (std::string line; words_.empty() && std::getline(lines_, line); ++line_) {
            std::string spaced;
            for (const char c : line.substr(0, line.find('#'))) {
                const bool bracket = c == '(' || c == ')' || c == '[' || c == ']';
                spaced += bracket ? std::string{' ', c, ' '} : std::string{c};
            }
            std::istringstream stream(spaced);
            for (std::string word; stream >> word;) words_.push_back(word);
        }
        return !words_.empty();
    }

    bool more() const { return next_ < words_.size(); }
    bool accept(const char* word) { return more() && words_[next_] == word && ++next_; }
    std::string word() {
        require(more(), "the line ends too soon");
        return words_[next_++];
    }

    void require(bool holds, const std::string& otherwise) const {
        if (!holds) throw std::invalid_argument("line " + std::to_string(line_) + ": " + otherwise);
    }

    // In decimal, or the name of a port.
    int number(const std::string& word, int least, int most) const {
        int value = kNone;
        const char* const end = word.data() + word.size();
        if (std::from_chars(word.data(), end, value).ptr != end) value = kNone;
        for (const auto& [name, port] : kPorts) value = name == word ? port : value;
        require(least <= value && value <= most, "`" + word + "` is not a number from " +
                                                     std::to_string(least) + " to " +
                                                     std::to_string(most));
        return value;
    }

    int number_and_colon(int least, int most) {
        const std::string text = word();
        require(text.ends_with(':'), "`" + text + "` lacks its colon");
        return number(text.substr(0, text.size() - 1), least, most);
    }

    // An opcode, or a literal.
    Instruction instruction(const std::string& word) const {
        const auto found = std::ranges::find(kMnemonics, word);
        if (found != kMnemonics.end()) return {static_cast<Op>(found - kMnemonics.begin()), 0};
        return {Op::Literal, number(word, 0, kLargestWord)};
    }

  private:
    std::istringstream lines_;
    std::vector<std::string> words_;
    size_t next_ = 0;
    int line_ = 0;
};

class ScheduleParser {
  public:
    explicit ScheduleParser(const std::string& text)
        : reader_(text), flag_(static_cast<int>(text.size())) {}

    ParsedSchedule parse() {
        Problem& problem = parsed_.problem;
        while (reader_.next_line()) {
            if (reader_.accept("session")) {
                problem.session = tree(0);
            } else if (reader_.accept("block")) {
                problem.block = tree(0);
            } else if (reader_.accept("stacked")) {
                while (reader_.more()) {
                    const int stacked = variable(reader_.word());
                    parsed_.prefers_stack[stacked] = true;
                }
            } else if (reader_.accept("in")) {
                while (reader_.more()) start_block(reader_.number(reader_.word(), 0, kLastBlock));
            } else {
                step();
            }
        }
        problem.prepare();
        problem.producer.resize(flag_);  // the flag's number is the number of values
        check_blocks();
        return std::move(parsed_);
    }

  private:
    LoopTree tree(int depth) {
        reader_.require(depth <= kDeepestNest, "the loops are nested too deep");
        LoopTree items;
        while (depth == 0 ? reader_.more() : !reader_.accept(")")) {
            if (reader_.accept("(")) {
                const int count = reader_.number_and_colon(2, kMostRuns);
                items.push_back({{.body = tree(depth + 1), .count = count}});
            } else {
                items.push_back({{.leaf = reader_.number(reader_.word(), 1, kLastBlock)}});
            }
        }
        return items;
    }

    void start_block(int block) {
        std::vector<int>& blocks = parsed_.blocks;
        reader_.require(blocks.empty() || blocks.back() < block, "blocks must be in rising order");
        blocks.push_back(block);
        values_.clear();
    }

    void check_blocks() const {
        const Problem& problem = parsed_.problem;
        const std::vector<int>& blocks = parsed_.blocks;
        reader_.require(!blocks.empty(), "the node is in no block");
        for (const int block : blocks) {
            const std::string name = "block " + std::to_string(block);
            reader_.require(block < problem.blocks() && problem.runs[block] > 0,
                            name + " never runs");
            reader_.require(!problem.in_session[block] || blocks[0] == kFlagBlock,
                            name + " is in the session, so the node needs block 0");
        }
        const std::vector<NodeStep>& steps = parsed_.job.steps;
        if (steps.empty()) return;
        reader_.require(blocks[0] != kFlagBlock || has_flag_, "block 0 must receive the flag");
    }

    int variable(const std::string& name) {
        const int number = variables_.emplace(name, variables_.size()).first->second;
        parsed_.prefers_stack.resize(variables_.size());
        return number;
    }

    // inputs [what] outputs
    void step() {
        reader_.require(!parsed_.blocks.empty(), "a step needs an `in` line before it");
        NodeStep step{};
        step.block = parsed_.blocks.back();
        while (!reader_.accept("[")) {
            const std::string name = reader_.word();
            reader_.require(values_.contains(name), "`" + name + "` is not a value of this block");
            reader_.require(step.input_count < kMostOperands, "too many inputs");
            step.inputs[step.input_count++] = values_[name];
        }
        step.action = reader_.accept("receive") ? Action::Receive
                      : reader_.accept("send")  ? Action::Send
                      : reader_.accept("read")  ? Action::Read
                      : reader_.accept("write") ? Action::Write
                                                : Action::Compute;
        std::vector<std::string> what;
        while (!reader_.accept("]")) what.push_back(reader_.word());
        while (reader_.more()) {
            reader_.require(step.output_count < kMostOperands, "too many outputs");
            const bool is_flag = step.block == kFlagBlock && !std::exchange(has_flag_, true);
            step.outputs[step.output_count++] = values_[reader_.word()] =
                is_flag ? flag_ : next_value_++;
        }
        step.subject = step.action == Action::Compute ? snippet(what, step) : place(what, step);
        parsed_.job.steps.push_back(step);
    }

    int place(const std::vector<std::string>& what, const NodeStep& step) {
        const bool gives = step.action == Action::Receive || step.action == Action::Read;
        reader_.require(
            what.size() == 1 && step.output_count == gives && step.input_count == !gives,
            "this step moves one value, to or from one place");
        if (step.action == Action::Read || step.action == Action::Write) return variable(what[0]);
        return reader_.number(what[0], 0x100, 0x1FF);
    }

    // Straight-line code. Its peaks take every push to be outstanding at once.
    int snippet(const std::vector<std::string>& what, const NodeStep& step) {
        Snippet snippet{{}, false, step.input_count, 0, kNone};
        std::string key = std::to_string(step.input_count);
        for (const std::string& word : what) {
            const Op op = snippet.code.emplace_back(reader_.instruction(word)).op;
            reader_.require(op == Op::Literal || op >= Op::MultiplyStep,
                            "`" + word + "` does not compute");
            snippet.data_peak += op == Op::Literal || (op >= Op::Dup && op <= Op::A);
            snippet.return_peak += op == Op::Push;
            snippet.commutes =
                what.size() == 1 && step.input_count == 2 && op >= Op::Add && op <= Op::Xor;
            key += " " + word;
        }
        measure(snippet);
        const auto [found, is_new] = snippets_.emplace(key, snippets_.size());
        if (is_new) parsed_.problem.snippets.push_back(snippet);
        return found->second;
    }

    Reader reader_;
    const int flag_;
    ParsedSchedule parsed_;
    std::map<std::string, int> values_;
    std::map<std::string, int> variables_;
    std::map<std::string, int> snippets_;
    int next_value_ = 0;
    bool has_flag_ = false;
};

class CodeParser {
  public:
    explicit CodeParser(const std::string& text) : reader_(text) {}

    ParsedCode parse() {
        while (reader_.next_line()) {
            if (reader_.accept("entry")) {
                parsed_.entry = pointers();
            } else if (reader_.accept("exit")) {
                parsed_.exit = pointers();
            } else if (reader_.accept("depth")) {
                depth_ = parsed_.return_depth = reader_.number(reader_.word(), 0, kReturnCells);
            } else {
                while (reader_.more()) parsed_.tokens.push_back(token(0));
            }
        }
        reader_.require(std::ranges::includes(labels_, targets_), "a branch lacks its label");
        return std::move(parsed_);
    }

  private:
    int address(const std::string& word) const { return reader_.number(word, 0, 0x1FF); }

    int label(const std::string& word) const {
        reader_.require(word.starts_with('L'), "`" + word + "` is not a label, such as L0");
        return reader_.number(word.substr(1), 0, kLastBlock);
    }

    Pointers pointers() {
        Pointers pointers;
        while (reader_.more()) {
            const std::string word = reader_.word();
            reader_.require(word.starts_with("a=") || word.starts_with("b="), "expected a= or b=");
            (word[0] == 'a' ? pointers.a : pointers.b) = address(word.substr(2));
        }
        return pointers;
    }

    Token token(int nesting) {
        Token token = bare_token(nesting);
        depth_ += token.op == Op::Push;
        reader_.require(depth_ <= kReturnCells, "the return stack overflows");
        token.return_peak = static_cast<int8_t>(std::max(0, depth_));
        depth_ -= token.op == Op::Pop;
        return token;
    }

    Token bare_token(int nesting) {
        if (reader_.accept("(")) {
            reader_.require(nesting < kReturnCells, "the loops are nested too deep");
            Repeat loop{{}, reader_.number_and_colon(2, kLargestWord + 1)};
            while (!reader_.accept(")")) loop.body.push_back(token(nesting + 1));
            parsed_.repeats.push_back(std::move(loop));
            return {.form = Form::Repeat, .argument = static_cast<int>(parsed_.repeats.size()) - 1};
        }
        const std::string word = reader_.word();
        if (word.starts_with("@:") || word.starts_with("!:")) {
            const int place = address(word.substr(2));
            return {.form = Form::Access,
                    .op = word[0] == '@' ? Op::Fetch : Op::Store,
                    .step = static_cast<int16_t>(is_port(place) ? parsed_.transfers++ : kNone),
                    .argument = place};
        }
        if (word.ends_with(':')) {
            const int number = label(word.substr(0, word.size() - 1));
            labels_.insert(number);
            return {.form = Form::Label, .argument = number};
        }
        const auto [op, argument] = reader_.instruction(word);
        if (!has_target(op)) return {.form = Form::Plain, .op = op, .argument = argument};
        const int target = label(reader_.word());
        targets_.insert(target);
        return {.form = Form::Branch, .op = op, .argument = target};
    }

    Reader reader_;
    ParsedCode parsed_;
    std::set<int> labels_;
    std::set<int> targets_;
    int depth_ = 0;
};

}  // namespace

ParsedSchedule parse_schedule(const std::string& text) { return ScheduleParser(text).parse(); }

ParsedCode parse_code(const std::string& text) { return CodeParser(text).parse(); }

}  // namespace search
