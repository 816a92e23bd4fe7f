#include "tasks/jinja/expressions.h"

#include <charconv>

#include "tasks/jinja/builtins.h"

namespace ingot::tasks::jinja {
namespace {

using Expressions = std::vector<Expression>;

Expression constant(const Value& value) {
  return [value](const Run&) { return value; };
}

Values evaluate_all(const Expressions& expressions, const Run& run) {
  return transformed(expressions, [&](const Expression& x) { return x(run); });
}

Expression collection_of(const Expressions& items, Collection::Kind kind) {
  return [=](const Run& run) { return run.heap.list(evaluate_all(items, run), kind); };
}

Expression operation(const std::string& sign, const Expression& a, const Expression& b) {
  return [=](const Run& run) {
    const Value first = a(run);
    return apply_operator(run.heap, sign, first, b(run));
  };
}

Expression negated(const Expression& x) {
  return [=](const Run& run) -> Value { return !x(run).is_true(); };
}

Expression number(const std::string& digits) {
  double x = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), x);
  return constant(contains(digits, '.') || x > 0x1p62 ? Value(x) : Value(static_cast<int64_t>(x)));
}

}  // namespace

Expression variable(const std::string& name) {
  if (name == "true" || name == "True") return constant(true);
  if (name == "false" || name == "False") return constant(false);
  if (name == "none" || name == "None") return constant(nullptr);
  return [=](const Run& run) -> Value {
    for (const Scope* scope = &run.scope; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->names.find(name); found != scope->names.end())
        return found->second;
    }
    return Undefined{name};
  };
}

Expression ExpressionParser::tuple() {
  Expressions items{conditional()};
  if (!lexer_.sees(",")) return items[0];
  while (lexer_.accept(",") && !lexer_.sees(")") && !lexer_.sees("%}"))
    items.push_back(conditional());
  return collection_of(items, Collection::Kind::Tuple);
}

Expression ExpressionParser::conditional() {
  Nesting nesting(depth, kDeepestSource);
  Expression x = logical();
  for (; lexer_.accept("if"); nesting.deepen()) {
    const Expression test = logical();
    const Expression otherwise = lexer_.accept("else") ? conditional() : constant({});
    x = [=](const Run& run) { return test(run).is_true() ? x(run) : otherwise(run); };
  }
  return x;
}

Expression ExpressionParser::logical(bool is_either) {
  Nesting nesting(depth, kDeepestSource);
  const auto operand = [&] { return is_either ? logical(false) : negation(); };
  Expression x = operand();
  for (; lexer_.accept(is_either ? "or" : "and"); nesting.deepen()) {
    x = [x, is_either, next = operand()](const Run& run) {
      const Value first = x(run);
      return first.is_true() == is_either ? first : next(run);
    };
  }
  return x;
}

Expression ExpressionParser::negation() {
  const Nesting nesting(depth, kDeepestSource);
  return lexer_.accept("not") ? negated(negation()) : comparison();
}

Expression ExpressionParser::comparison() {
  constexpr std::array<std::string_view, 7> kSigns{"==", "!=", "<", "<=", ">", ">=", "in"};
  Nesting nesting(depth, kDeepestSource);
  Expression left = arithmetic(0);
  Expression all;
  for (;; nesting.deepen()) {
    const bool is_negated = lexer_.sees("in", 1) && lexer_.accept("not");
    if (std::ranges::none_of(kSigns, [&](auto sign) { return lexer_.sees(sign); }))
      return all ? all : left;
    const std::string sign = lexer_.take().text;
    const Expression right = arithmetic(0);
    const Expression holds =
        is_negated ? negated(operation(sign, left, right)) : operation(sign, left, right);
    all = !all ? holds : [=](const Run& run) -> Value {
      return all(run).is_true() && holds(run).is_true();
    };
    left = right;
  }
}

Expression ExpressionParser::arithmetic(size_t level) {
  static const std::vector<std::vector<std::string_view>> kLevels{
      {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};
  if (level == kLevels.size()) return filtered(signed_value());
  Nesting nesting(depth, kDeepestSource);
  Expression x = arithmetic(level + 1);
  for (; std::ranges::any_of(kLevels[level], [&](auto sign) { return lexer_.sees(sign); });
       nesting.deepen()) {
    const std::string sign = lexer_.take().text;
    x = operation(sign, x, arithmetic(level + 1));
  }
  return x;
}

Expression ExpressionParser::signed_value() {
  const Nesting nesting(depth, kDeepestSource);
  if (!lexer_.sees("-") && !lexer_.sees("+")) return postfixed(primary());
  const std::string sign = lexer_.take().text;
  return operation(sign, constant(0), signed_value());
}

Expression ExpressionParser::primary() {
  using enum Lexeme::Kind;
  if (lexer_.peek().kind == Name) return variable(lexer_.take_name());
  if (lexer_.peek().kind == Number) return number(lexer_.take().text);
  if (lexer_.peek().kind == String) {
    MarkedText text;
    while (lexer_.peek().kind == String) text.append(lexer_.take().text);
    return constant(std::make_shared<const MarkedText>(std::move(text)));
  }
  if (lexer_.accept("[")) return collection_of(list_until("]"), Collection::Kind::List);
  if (lexer_.accept("{")) return dictionary();
  if (!lexer_.accept("(")) lexer_.complain("a value");
  Expression x = lexer_.sees(")") ? collection_of({}, Collection::Kind::Tuple) : tuple();
  lexer_.expect(")");
  return x;
}

Expressions ExpressionParser::list_until(std::string_view closing) {
  Expressions items;
  while (!lexer_.accept(closing)) {
    items.push_back(conditional());
    if (!lexer_.sees(closing)) lexer_.expect(",");
  }
  return items;
}

Expression ExpressionParser::dictionary() {
  Expressions keys;
  Expressions values;
  while (!lexer_.accept("}")) {
    keys.push_back(conditional());
    lexer_.expect(":");
    values.push_back(conditional());
    if (!lexer_.sees("}")) lexer_.expect(",");
  }
  return [=](const Run& run) {
    return run.heap.dictionary(evaluate_all(keys, run), evaluate_all(values, run));
  };
}

Node<Arguments> ExpressionParser::arguments() {
  Expressions positional;
  std::vector<std::pair<std::string, Expression>> named;
  for (const bool has_any = lexer_.accept("("); has_any && !lexer_.accept(")");) {
    if (lexer_.sees("=", 1)) {
      const std::string name = lexer_.take_name();
      lexer_.expect("=");
      named.emplace_back(name, conditional());
    } else {
      positional.push_back(conditional());
    }
    if (!lexer_.sees(")")) lexer_.expect(",");
  }
  return [=](const Run& run) {
    return Arguments{evaluate_all(positional, run), transformed(named, [&](const auto& x) {
                       return std::pair(x.first, x.second(run));
                     })};
  };
}

Expression ExpressionParser::postfixed(Expression x) {
  for (Nesting nesting(depth, kDeepestSource);; nesting.deepen()) {
    if (lexer_.accept("[")) {
      x = subscripted(x);
    } else if (lexer_.sees("(")) {
      x = [x, given = arguments()](const Run& run) {
        const Value function = x(run);
        if (!function.is<Value::Callable>()) function.is_no("function");
        return (**function.as<Value::Callable>())(run, given(run));
      };
    } else if (!lexer_.accept(".")) {
      return x;
    } else if (lexer_.peek().kind == Lexeme::Kind::Number) {
      x = [x, place = primary()](const Run& run) { return item_of(run.heap, x(run), place(run)); };
    } else {
      x = [x, name = lexer_.take_name()](const Run& run) {
        return attribute_of(run.heap, x(run), name);
      };
    }
  }
}

Expression ExpressionParser::subscripted(const Expression& x) {
  Expressions parts;
  do {
    parts.push_back(lexer_.sees(":") || lexer_.sees("]") ? constant(nullptr) : conditional());
  } while (parts.size() < 3 && lexer_.accept(":"));
  lexer_.expect("]");
  return [=](const Run& run) {
    const Value whole = x(run);
    const Values at = evaluate_all(parts, run);
    if (at.size() == 1) return item_of(run.heap, whole, at[0]);
    return slice_of(run.heap, whole, at[0], at[1], at.size() > 2 ? at[2] : nullptr);
  };
}

Expression ExpressionParser::filtered(Expression x) {
  for (Nesting nesting(depth, kDeepestSource);; nesting.deepen()) {
    if (lexer_.accept("is")) {
      x = lexer_.accept("not") ? negated(tested(x)) : tested(x);
      continue;
    }
    if (!lexer_.accept("|")) return x;
    const std::string name = lexer_.take_name();
    x = [x, name, given = arguments()](const Run& run) {
      const Value operand = x(run);
      return apply_filter(run.heap, name, operand, given(run));
    };
  }
}

/// One argument may do without brackets.
Expression ExpressionParser::tested(const Expression& x) {
  const std::string name = lexer_.take_name();
  const bool is_bare =
      (lexer_.peek().kind != Lexeme::Kind::Sign || lexer_.sees("[")) &&
      std::ranges::none_of(std::array{"and", "or", "if", "else", "is", "in", "not"},
                           [&](const char* word) { return lexer_.sees(word); });
  const Node<Arguments> given =
      is_bare ? [only = postfixed(primary())](const Run& run) { return Arguments{{only(run)}}; }
              : arguments();
  return [=](const Run& run) -> Value { return passes_test(run.heap, name, x(run), given(run)); };
}

}  // namespace ingot::tasks::jinja
