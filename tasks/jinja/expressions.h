// Expressions, which are parsed straight into the functions that evaluate them.
#pragma once

#include "tasks/jinja/lexer.h"
#include "tasks/jinja/value.h"

namespace ingot::tasks::jinja {

/// Counts a level of recursion for as long as it lives.
class Nesting {
 public:
  Nesting(int& depth, int most) : depth_(depth), before_(depth), most_(most) { deepen(); }
  ~Nesting() { depth_ = before_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

  void deepen() {
    if (++depth_ > most_) mistake("it is nested too deeply");
  }

 private:
  int& depth_;
  int before_;
  int most_;
};

struct Scope {
  Namespace names{};
  const Scope* outer = nullptr;
};

/// The state of a rendering, at one place in the template.
struct Run {
  Heap& heap;
  Scope& scope;
  const Scope& globals;
  MarkedText& output;
  int& depth;
};

/// A part of a template. Copies share it.
template <class Result>
class Node {
 public:
  Node() = default;
  template <class Body>
    requires(!std::is_same_v<Body, Node>)
  Node(Body body)  // NOLINT(google-explicit-constructor)
      : body_(std::make_shared<const std::function<Result(const Run&)>>(std::move(body))) {}

  explicit operator bool() const { return body_ != nullptr; }
  Result operator()(const Run& run) const {
    constexpr int kDeepestRun = 500;
    const Nesting nesting(run.depth, kDeepestRun);
    return (*body_)(run);
  }

 private:
  std::shared_ptr<const std::function<Result(const Run&)>> body_;
};

using Expression = Node<Value>;

Expression variable(const std::string& name);

class ExpressionParser {
 public:
  static constexpr int kDeepestSource = 400;

  explicit ExpressionParser(Lexer& lexer) : lexer_(lexer) {}

  Expression conditional();
  /// Without `if`, which a loop has a use of its own for.
  Expression logical(bool is_either = true);
  /// With commas, it is a tuple.
  Expression tuple();
  /// Applies the filters that follow.
  Expression filtered(Expression x);

  int depth = 0;

 private:
  Expression negation();
  Expression comparison();
  Expression arithmetic(size_t level);
  Expression signed_value();
  Expression primary();
  Expression postfixed(Expression x);
  Expression subscripted(const Expression& x);
  Expression tested(const Expression& x);
  Expression dictionary();
  std::vector<Expression> list_until(std::string_view closing);
  /// There are none unless a bracket follows.
  Node<Arguments> arguments();

  Lexer& lexer_;
};

}  // namespace ingot::tasks::jinja
