//! The grammar of a formula, for winnow's operator-precedence parser.

use winnow::{
    LocatingSlice, ModalResult, Parser,
    ascii::{float, multispace0},
    combinator::{
        Infix, alt, cut_err, delimited, dispatch, expression, fail, opt, peek, preceded, repeat,
    },
    error::{ContextError, ErrMode},
    token::{any, none_of, take_while},
};

use super::{
    FormulaError,
    expression::{Expression, Operator},
};

/// With [`MAX_NESTING_DEPTH`], this bounds recursion here and in the engines that run an export.
const MAX_FORMULA_CHARS: usize = 500;
const MAX_NESTING_DEPTH: usize = 12;

type Input<'a> = LocatingSlice<&'a str>;
/// The error's context is the message for the user.
type ParseResult<T> = ModalResult<T, ContextError<&'static str>>;

pub fn parse_expression(text: &str) -> Result<Expression, FormulaError> {
    if let Some((offset, _)) = text.char_indices().nth(MAX_FORMULA_CHARS) {
        let problem = format!("the formula exceeds {MAX_FORMULA_CHARS} characters; shorten it");
        return Err(FormulaError::new(text, offset, problem));
    }
    let mut parser = |input: &mut Input| parse_operations(input, 0);
    parser.parse(Input::new(text)).map_err(|error| {
        let problem = error.inner().context().next().copied();
        let problem = problem.unwrap_or(
            "expected +, -, * or /; put a column name that contains punctuation in double quotes",
        );
        FormulaError::new(text, error.offset(), problem)
    })
}

/// `name` as a formula refers to it.
pub fn quote_column_name(name: &str) -> String {
    match name.starts_with(is_name_start) && name.chars().all(is_name_char) && !name.ends_with(' ')
    {
        true => name.into(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

fn is_name_start(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

fn is_name_char(character: char) -> bool {
    character.is_alphanumeric() || "_. ".contains(character)
}

fn parse_operations(input: &mut Input, depth: usize) -> ParseResult<Expression> {
    use Operator::{Add, Divide, Multiply, Subtract};
    expression(|input: &mut Input| parse_operand(input, depth))
        .infix(dispatch! {any;
            '+' => Infix::Left(1, |_, left, right| Ok(Expression::from_operands(Add, left, right))),
            '-' => Infix::Left(1, |_, left, right| Ok(Expression::from_operands(Subtract, left, right))),
            '*' => Infix::Left(2, |_, left, right| Ok(Expression::from_operands(Multiply, left, right))),
            '/' => Infix::Left(2, |_, left, right| Ok(Expression::from_operands(Divide, left, right))),
            _ => fail,
        })
        .parse_next(input)
}

/// Consumes the whitespace on both sides.
fn parse_operand(input: &mut Input, depth: usize) -> ParseResult<Expression> {
    let parse_negated = |input: &mut Input| parse_operand(input, depth + 1);
    let parse_nested = |input: &mut Input| parse_operations(input, depth + 1);
    let negate =
        |operand| Expression::from_operands(Operator::Subtract, Expression::Number(0.0), operand);
    let operand = dispatch! {peek(opt(any));
        _ if depth > MAX_NESTING_DEPTH => fail.context("the nesting is too deep; remove some parentheses"),
        Some('(') => delimited('(', &parse_nested, ')'.context("expected an operator or \")\"")),
        Some('-') => preceded('-', &parse_negated).map(negate),
        Some('0'..='9' | '.') => parse_number,
        _ => parse_column,
    };
    delimited(multispace0, cut_err(operand), multispace0).parse_next(input)
}

fn parse_number(input: &mut Input) -> ParseResult<Expression> {
    float
        .verify(|value: &f64| value.is_finite())
        .map(Expression::Number)
        .context("expected a finite number, such as 2.5")
        .parse_next(input)
}

fn parse_column(input: &mut Input) -> ParseResult<Expression> {
    let name = dispatch! {peek(opt(any));
        Some(quote @ ('"' | '`')) => build_quoted_name_parser(quote),
        Some(first) if is_name_start(first) => take_while(1.., is_name_char).map(|name: &str| name.trim_end().to_owned()),
        _ => fail.context("expected a column name, a number or \"(\""),
    };
    name.with_span()
        .map(|(name, span)| Expression::Column {
            name,
            offset: span.start,
        })
        .parse_next(input)
}

/// Inside the name, a doubled `quote` stands for one.
fn build_quoted_name_parser<'a>(
    quote: char,
) -> impl Parser<Input<'a>, String, ErrMode<ContextError<&'static str>>> {
    let character = alt((none_of(quote), (quote, quote).value(quote)));
    delimited(
        quote,
        repeat(0.., character),
        quote.context("expected the closing quotation mark"),
    )
}
