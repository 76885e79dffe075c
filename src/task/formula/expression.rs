//! The syntax tree of a formula.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    /// The same in formulas, SQL, Python, JavaScript and PMML.
    pub fn get_symbol(self) -> &'static str {
        match self {
            Operator::Add => "+",
            Operator::Subtract => "-",
            Operator::Multiply => "*",
            Operator::Divide => "/",
        }
    }

    /// Division by zero gives NaN, the missing value.
    #[inline]
    pub fn apply_to(self, left: f64, right: f64) -> f64 {
        match self {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left * right,
            Operator::Divide if right == 0.0 => f64::NAN,
            Operator::Divide => left / right,
        }
    }
}

/// One node of a formula, with its operands already reduced to `T`.
pub enum Term<'a, T> {
    Number(f64),
    Column(&'a str),
    Binary(Operator, T, T),
}

/// Negation is stored as subtraction from zero.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(f64),
    /// `offset` is the byte offset of the name in the formula's text.
    Column {
        name: String,
        offset: usize,
    },
    Binary(Operator, Box<[Expression; 2]>),
}

impl Expression {
    pub fn from_operands(operator: Operator, left: Expression, right: Expression) -> Expression {
        Expression::Binary(operator, Box::new([left, right]))
    }

    pub fn fold_terms<'a, T>(&'a self, reduce: &mut impl FnMut(Term<'a, T>) -> T) -> T {
        let term = match self {
            Expression::Number(value) => Term::Number(*value),
            Expression::Column { name, .. } => Term::Column(name),
            Expression::Binary(operator, operands) => {
                let [left, right] = operands
                    .each_ref()
                    .map(|operand| operand.fold_terms(reduce));
                Term::Binary(*operator, left, right)
            }
        };
        reduce(term)
    }
}
