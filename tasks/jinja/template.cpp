#include "tasks/jinja/template.h"

#include "tasks/jinja/builtins.h"
#include "tasks/unicode.h"

namespace ingot::tasks::jinja {
namespace {

/// How a statement ends.
enum class Flow : uint8_t { Next, Continue, Break };

using Statement = Node<Flow>;
using Names = std::vector<std::string>;

Run within(const Run& run, Scope& scope) {
  return {run.heap, scope, run.globals, run.output, run.depth};
}

Statement writing(const Expression& x) {
  return [=](const Run& run) {
    run.heap.tick();
    Heap::expect_room(static_cast<double>(run.output.append(to_text(x(run))).size()));
    return Flow::Next;
  };
}

/// What a body writes, as a value. The outputs that wait for it count as memory.
Value captured(const Statement& body, const Run& run, Scope scope) {
  const auto waiting = static_cast<int64_t>(2 * run.output.size());
  MarkedText output;
  run.heap.charge(waiting);
  body({run.heap, scope, run.globals, output, run.depth});
  run.heap.charge(-waiting);
  return run.heap.text(std::move(output));
}

void assign(const Names& names, const Value& value, const Run& run) {
  const Values values = names.size() == 1 ? Values{value} : items_of(run.heap, value);
  if (values.size() != names.size())
    mistake("it unpacks {} values into {}", values.size(), names.size());
  for (size_t i = 0; i < names.size(); ++i) run.scope.names[names[i]] = values[i];
}

void describe_trip(Namespace& loop, const Values& items, int64_t i) {
  const int64_t count = std::ssize(items);
  loop = {{"index0", i},           {"index", i + 1},  {"revindex0", count - 1 - i},
          {"revindex", count - i}, {"first", i == 0}, {"last", i == count - 1},
          {"length", count}};
  if (i > 0) loop["previtem"] = items[i - 1];
  if (i < count - 1) loop["nextitem"] = items[i + 1];
}

class StatementParser {
 public:
  explicit StatementParser(std::string_view source) : lexer_(source), parser_(lexer_) {}

  /// Up to a tag that starts with one of these names, which is next then. With none, to the end.
  Statement block(const Names& ends) {
    const Nesting nesting(parser_.depth, ExpressionParser::kDeepestSource);
    std::vector<Statement> statements;
    while (lexer_.peek().kind != Lexeme::Kind::End || !ends.empty()) {
      if (lexer_.peek().kind == Lexeme::Kind::Output) {
        Value text = std::make_shared<const MarkedText>(lexer_.take().text);
        statements.push_back(writing([text = std::move(text)](const Run&) { return text; }));
      } else if (lexer_.accept("{{")) {
        statements.push_back(writing(parser_.tuple()));
        lexer_.expect("}}");
      } else if (!lexer_.accept("{%")) {
        lexer_.complain(ends.empty() ? "a tag" : ends.back());
      } else if (lexer_.peek().kind == Lexeme::Kind::Name && contains(ends, lexer_.peek().text)) {
        break;
      } else {
        statements.push_back(statement());
        lexer_.expect("%}");
      }
    }
    return [statements](const Run& run) {
      for (const Statement& next : statements) {
        if (const Flow flow = next(run); flow != Flow::Next) return flow;
      }
      return Flow::Next;
    };
  }

 private:
  /// The rest of a tag, a block, and the start of the tag that closes it.
  Statement body(const Names& ends) {
    lexer_.accept(":");
    lexer_.expect("%}");
    return block(ends);
  }
  Statement body_until(const std::string& end) {
    Statement contents = body({end});
    lexer_.take();
    return contents;
  }
  Expression output_until(const std::string& end) {
    return [contents = body_until(end)](const Run& run) {
      return captured(contents, run, {{}, &run.scope});
    };
  }

  Statement statement() {
    if (lexer_.accept("if")) return branch();
    if (lexer_.accept("for")) return loop();
    if (lexer_.accept("set")) return assignment();
    if (lexer_.accept("macro")) return macro();
    if (lexer_.accept("generation")) return body_until("endgeneration");
    if (lexer_.accept("break")) return [](const Run&) { return Flow::Break; };
    if (lexer_.accept("continue")) return [](const Run&) { return Flow::Continue; };
    lexer_.complain("if, for, set or macro");
  }

  Statement branch() {
    const Nesting nesting(parser_.depth, ExpressionParser::kDeepestSource);
    const Expression test = parser_.tuple();
    const Statement then = body({"elif", "else", "endif"});
    const std::string next = lexer_.take_name();
    const Statement otherwise = next == "elif"   ? branch()
                                : next == "else" ? body_until("endif")
                                                 : Statement();
    return [=](const Run& run) {
      return test(run).is_true() ? then(run) : otherwise ? otherwise(run) : Flow::Next;
    };
  }

  Names targets() {
    const bool has_brackets = lexer_.accept("(");
    Names names{lexer_.take_name()};
    while (lexer_.accept(",")) names.push_back(lexer_.take_name());
    if (has_brackets) lexer_.expect(")");
    return names;
  }

  /// What a trip sets is gone after it.
  Statement loop() {
    const Names names = targets();
    lexer_.expect("in");
    const Expression source = parser_.logical();
    const Expression test = lexer_.accept("if") ? parser_.conditional() : Expression();
    const Statement each = body({"else", "endfor"});
    const Statement if_empty = lexer_.take_name() == "else" ? body_until("endfor") : Statement();
    return [=](const Run& run) {
      const auto with = [&](const Value& item, Namespace more, const auto& act) {
        run.heap.tick();
        Scope scope{std::move(more), &run.scope};
        assign(names, item, within(run, scope));
        return act(within(run, scope));
      };
      Values chosen = items_of(run.heap, source(run));
      if (test)
        std::erase_if(chosen, [&](const Value& item) { return !with(item, {}, test).is_true(); });
      if (chosen.empty()) return if_empty ? if_empty(run) : Flow::Next;
      const Value list = run.heap.list(std::move(chosen));
      const Values& items = list.collection().items;
      Namespace* trip = run.heap.make_namespace();
      for (int64_t i = 0; i < std::ssize(items); ++i) {
        describe_trip(*trip, items, i);
        if (with(items[i], {{"loop", trip}}, each) == Flow::Break) break;
      }
      trip->clear();
      return Flow::Next;
    };
  }

  Statement assignment() {
    const bool is_member = lexer_.sees(".", 1);
    const Names names = targets();
    const std::string member = is_member && lexer_.accept(".") ? lexer_.take_name() : "";
    const Expression value = lexer_.accept("=") ? parser_.tuple() : output_until("endset");
    if (!is_member) {
      return [=](const Run& run) {
        assign(names, value(run), run);
        return Flow::Next;
      };
    }
    return [=, owner = variable(names[0])](const Run& run) {
      const Value space = owner(run);
      if (!space.is<Namespace*>()) space.is_no("namespace");
      if ((*space.as<Namespace*>())->insert_or_assign(member, value(run)).second)
        run.heap.charge(256);
      return Flow::Next;
    };
  }

  /// A macro sees the names at the top of the template.
  Statement macro() {
    const std::string name = lexer_.take_name();
    std::vector<std::pair<std::string, Expression>> parameters;
    for (lexer_.expect("("); !lexer_.accept(")"); lexer_.accept(",")) {
      const std::string parameter = lexer_.take_name();
      parameters.emplace_back(parameter, lexer_.accept("=") ? parser_.conditional() : Expression());
    }
    const Value call = std::make_shared<const Function>(
        [parameters, contents = body_until("endmacro")](const Run& run, const Arguments& given) {
          Scope scope{{}, &run.globals};
          for (size_t i = 0; i < parameters.size(); ++i) {
            const auto& [parameter, otherwise] = parameters[i];
            const Value value = given.get(i, parameter, Undefined{});
            const bool is_left_out = value.is<Undefined>() && value.as<Undefined>()->name.empty();
            scope.names[parameter] =
                is_left_out && otherwise ? otherwise(within(run, scope)) : value;
          }
          return captured(contents, run, std::move(scope));
        });
    return [=](const Run& run) {
      run.scope.names[name] = call;
      return Flow::Next;
    };
  }

  Lexer lexer_;
  ExpressionParser parser_;
};

}  // namespace

Template::Template(std::string_view source) {
  constexpr size_t kLongestSource = 512 << 10;
  if (source.size() > kLongestSource) mistake("it is over {} KB long", kLongestSource >> 10);
  expect_utf8(source, "the chat template");
  body_ = [body = StatementParser(source).block({})](const Run& run) { body(run); };
}

MarkedText Template::render(Heap& heap, Namespace variables) const {
  variables.merge(global_functions(heap));
  Scope globals{std::move(variables)};
  MarkedText output;
  int depth = 0;
  body_({heap, globals, globals, output, depth});
  return output;
}

}  // namespace ingot::tasks::jinja
