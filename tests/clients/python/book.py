"""The one tool that every agent here has."""


def read_page(page: int) -> str:
    """Reads one page of the book.

    Args:
        page: The number of the page.
    """
    return f"Page {page} is about the year {1900 + page}." if page > 0 else "Error: no such page."
