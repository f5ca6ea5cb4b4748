"""The events of asking for a review."""

from msgspec import Struct


class ReviewerAsked(Struct, tag="reviewer_asked"):
    reviewer: str = ""
    how: str = ""
    pull: int = 0


class ReviewerReviewed(ReviewerAsked, tag="reviewer_reviewed"):
    pass
