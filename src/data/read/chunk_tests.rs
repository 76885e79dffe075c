//! The indexed reader of unquoted chunks agrees with the general CSV parser.

use crate::data::RawTable;

/// A table of several chunks. `quote` surrounds one cell in every thousand rows, and
/// `odd_line` lies in the second chunk.
fn read_table(
    quote: &str,
    line_ending: &str,
    odd_line: &str,
) -> Result<(Vec<Vec<String>>, Vec<String>), String> {
    let mut text = format!("size,note,kind{line_ending}");
    for row in 0..11_000 {
        let quote = if row % 1000 == 0 { quote } else { "" };
        text += &format!(
            "{row}.5, é{row:0>200} ,{quote}k{}{quote}{line_ending}",
            row % 3
        );
        if row == 7000 {
            text += odd_line;
        }
    }
    let table =
        RawTable::from_bytes("t.csv", text.as_bytes()).map_err(|error| error.to_string())?;
    let columns = (0..3).map(|column| table.iter_cells(column).map(String::from).collect());
    Ok((columns.collect(), table.get_notes().to_vec()))
}

#[test]
fn unquoted_chunks_are_read_as_quoted_ones_are() {
    let odd_lines = [
        "",
        ", ,\n",
        "size,note,kind\n",
        "Part two,,\n",
        "1,2\n",
        "1,a,b\r2,c,d\n",
    ];
    for (line_ending, odd_line) in odd_lines
        .map(|line| ("\n", line))
        .into_iter()
        .chain([("\r\n", "")])
    {
        let actual = read_table("", line_ending, odd_line);
        assert_eq!(actual.is_err(), odd_line == "1,2\n");
        assert!(
            actual == read_table("\"", line_ending, odd_line),
            "{odd_line:?}"
        );
    }
}
