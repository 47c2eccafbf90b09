"""Every rule that draws a conclusion from a column's name.

A name alone never removes a column. It only decides between two readings that the column's values both allow.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "identifier", "msisdn", "imei"}
_CODE_WORDS = {"code", "zip", "zipcode", "postcode"}
_NUMBER_WORDS = {"number", "no", "nr", "num", "nbr", "index", "ref", "nummer", "numero"}
_TIME_WORDS = {"ts", "timestamp", "time", "epoch", "unix", "at", "date"}
_DATE_WORDS = {"date", "datum", "fecha", "dob", "dt"}
_PERIOD_WORDS = {
    "snapshot",
    "period",
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "wave",
    "visit",
    "cycle",
    "date",
}
_MEASURE_WORDS = {
    "total",
    "amount",
    "count",
    "value",
    "status",
    "type",
    "flag",
    "days",
    "year",
    "month",
    "last",
}
_STAYING_WORDS = {"stay", "stayed", "stayer", "retained", "renewed", "active"}
_WANTED_WORDS = {
    "purchase", "purchased", "buy", "bought", "order", "ordered", "sale", "sold", "conversion", "convert", "converted",
    "response", "respond", "responded", "responder", "visit", "visited", "click", "clicked", "opened", "signup",
    "subscribed", "accepted", "redeemed", "upgraded", "donated", "booked", "renew", "renewal", "retention",
    "reactivated", "success",
}  # fmt: skip
_LOSS_WORDS = {
    "churn",
    "churned",
    "cancel",
    "cancelled",
    "canceled",
    "cancellation",
    "lost",
    "missed",
    "failed",
}
_PERSON_WORDS = {
    "customer", "cust", "client", "user", "usr", "member", "subscriber", "account", "acct", "person", "patient",
    "student", "employee", "emp", "applicant", "borrower", "candidate", "participant", "respondent", "subject", "donor",
    "tenant", "passenger", "player", "guest", "visitor", "buyer", "kunde", "kunden", "mitglied", "mitglieds",
    "benutzer", "nutzer", "klant", "kund", "gebruiker", "cliente", "usuario", "utente", "utilisateur", "abonne",
}  # fmt: skip
_CONTACT_WORDS = {"email", "mail", "phone", "mobile", "telephone", "msisdn", "username", "surname"}
_TRAIT_WORDS = {
    "sex": {"sex", "gender", "geschlecht", "geslacht", "sexe", "sexo", "genero", "sesso", "male", "female"},
    "age": {"dob", "birth", "birthday", "birthdate", "birthyear", "born", "geburtsdatum", "geburtsjahr"},
    "ethnic origin": {"race", "ethnicity", "ethnic", "nationality"},
    "religion": {"religion"},
    "disability": {"disability"},
}
_AGE_WORDS = {"age", "alter", "leeftijd", "edad", "idade", "senior", "seniorcitizen", "agegroup"}
# The words that may stand beside one for age without making it the age of a thing.
_BESIDE_AGE = {
    "group", "grp", "band", "bracket", "range", "class", "category", "cat", "bin", "year", "years", "yrs", "in", "of",
    "is", "at", "citizen", "holder", "owner", "driver", "current", "signup", "enrollment", "hh",
}  # fmt: skip
_NEGATIONS = {"not", "un", "no", "n", "non", "nein", "nee", "nao", "false", "f", "falsch", "faux", "falso"}

# Things that have keys. Many ordinary words end in `id`, `key` or `no` (`paid`, `monkey`, `casino`), and a feature
# that is taken for a key may be left out. So these endings count only after a word from this list.
_ENTITY = (
    "customer|cust|client|user|usr|member|subscriber|sub|account|acct|acc|person|people|household|family|party|"
    "contact|lead|prospect|consumer|buyer|seller|shopper|visitor|guest|owner|holder|player|driver|rider|passenger|"
    "patient|student|teacher|employee|emp|staff|worker|manager|agent|applicant|borrower|candidate|participant|"
    "respondent|subject|donor|tenant|author|doctor|provider|supplier|vendor|merchant|partner|parent|profile|"
    "company|org|firm|business|branch|store|shop|site|office|dept|team|group|school|hospital|hotel|region|city|"
    "country|state|area|zone|territory|address|order|invoice|bill|receipt|purchase|sale|deal|txn|trans|tx|contract|"
    "policy|claim|loan|card|plan|product|prod|item|article|sku|asset|brand|category|class|course|service|offer|"
    "campaign|channel|ticket|case|call|visit|trip|flight|ride|event|encounter|job|task|project|message|post|"
    "review|survey|movie|game|app|device|machine|sensor|meter|vehicle|phone|mobile|sim|serial|record|rec|row|"
    "entry|entity|object|sample|batch|unique|external|source|primary|"
    "kunde|kunden|konto|vertrag|vertrags|mitglied|mitglieds|benutzer|nutzer|mitarbeiter|auftrag|auftrags|"
    "klant|kund|gebruiker|cliente|usuario|utente|utilisateur|abonne|compte|cuenta|conta|contrat|contrato"
)
_JOINED_WORDS = [
    re.compile(rf"(.*(?:{_ENTITY}))(id|uid|guid|key|no|num|ref)"),
    # These endings make nouns, as in `transactionid` and `enrolleeid`.
    re.compile(r"(.{3,}(?:ion|ment|ing|ee|ship))(id)"),
    # No ordinary word ends in these, so anything may come before them.
    re.compile(r"(.{3,})(uuid|identifier|number|nummer|nbr|nr)"),
    re.compile(rf"(id)({_ENTITY})"),
]
# What pandas, R's readr and Parquet files from pandas write where a column has no name.
_GENERATED_NAME = re.compile(r"|Unnamed: \d+(?:\.\d+)?|\.\.\.\d+")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def name_words(name: str) -> list[str]:
    """Split a name into lower-case words without accents. `customerID` and `CUSTOMERID` give `customer`, `id`."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", plain)
    return [part for word in words for part in _split_joined(word.lower())]


def named_as_key(name: str) -> bool:
    """Whether a name says that the column identifies something, as `customer_id` and `Kundennummer` do."""
    return named_as_id(name) or named_as_number(name)


def named_as_id(name: str) -> bool:
    """Whether a name says that the column is an identifier. `RowNumber` and `order_no` do not: they may only count."""
    words = name_words(name)
    return bool(words) and (words[0] == "id" or words[-1] in _ID_WORDS) and not named_as_number(name)


def named_as_customer(name: str) -> bool:
    """Whether a name says that the column is the key of a person or an account: `cust_no`, but not `store_id`."""
    words = name_words(name)
    return named_as_key(name) and (words in (["id"], ["msisdn"]) or bool(set(words[-2:]) & _PERSON_WORDS))


def named_as_personal(name: str) -> bool:
    """Whether a name says that each value belongs to one person: `email`, `customer`, `patient name`, `cust_no`."""
    words = [word for word in name_words(name) if word not in ("name", "address", *_NUMBER_WORDS)]
    return named_as_customer(name) or (
        words[-1] in _PERSON_WORDS | _CONTACT_WORDS if words else "name" in name_words(name)
    )


def named_as_personal_trait(name: str) -> str | None:
    """The trait of a person that a name suggests, such as "age" for `Customer_Age`, but not for `account_age`."""
    words = set(name_words(name))
    if words & _AGE_WORDS and words <= _AGE_WORDS | _BESIDE_AGE | _PERSON_WORDS - {"account", "acct"}:
        return "age"
    return next((trait for trait, own in _TRAIT_WORDS.items() if words & own), None)


def bare_name(name: str) -> str:
    """A name's letters and digits alone, in lower case: `Customer ID` and `customer_id` both give `customerid`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def named_as_number(name: str) -> bool:
    """Whether a name ends in a word for a number, which may be a key (`account_no`) or a count (`week_no`)."""
    return _last_word(name) in _NUMBER_WORDS or name_words(name) == ["row"]


def named_as_code(name: str) -> bool:
    """Whether a name ends in a word for a code, as `area code` and `zip` do."""
    return _last_word(name) in _CODE_WORDS


def named_as_nominal(name: str) -> bool:
    """Whether a name says that the size and order of the column's numbers mean nothing: `store_id`, `area code`."""
    return _last_word(name) in _ID_WORDS | _CODE_WORDS


def named_as_time(name: str) -> bool:
    """Whether a name ends in a word for a moment in time, as `created_at` and `event_ts` do."""
    return _last_word(name) in _TIME_WORDS


def named_as_period(name: str) -> bool:
    """Whether a name has a word for a period in it, as `month` and `snapshot_no` do."""
    return not _PERIOD_WORDS.isdisjoint(name_words(name))


def named_as_date(name: str) -> bool:
    """Whether a name has a word for a date in it. The phrase `to date`, as in `revenue to date`, does not count."""
    return any(word in _DATE_WORDS and before != "to" for before, word in pairwise(["", *name_words(name)]))


def named_as_staying(name: str) -> bool:
    """Whether a name says that yes means the customer stayed, as `is_active` does and `not_active` does not."""
    words = set(name_words(name))
    return bool(words & _STAYING_WORDS) and not words & _NEGATIONS


def named_as_wanted(name: str) -> bool:
    """Whether a name says that yes is what a campaign aims for, as `purchase` does and `order_cancelled` does not."""
    words = set(name_words(name))
    return bool(words & (_STAYING_WORDS | _WANTED_WORDS)) and not words & (_NEGATIONS | _LOSS_WORDS)


def is_unnamed(name: str) -> bool:
    """Whether a name is empty, or was made up by the program that wrote the file, as `Unnamed: 0` is."""
    return _GENERATED_NAME.fullmatch(name) is not None or named_as_pandas_index(name)


def named_as_pandas_index(name: str) -> bool:
    """Whether this is the name under which pandas stores an unnamed index in a Parquet file."""
    return _PANDAS_INDEX.fullmatch(name) is not None


def distinctive_words(names: Collection[str]) -> dict[str, set[str]]:
    """For each name, its words that say what it is about. A unit such as `date`, or a word in many names, does not."""
    general = _ID_WORDS | _CODE_WORDS | _NUMBER_WORDS | _TIME_WORDS | _DATE_WORDS | _MEASURE_WORDS
    words = {name: {word for word in name_words(name) if len(word) > 3} - general for name in names}
    uses = Counter(word for each in words.values() for word in each)
    return {
        name: {word for word in each if uses[word] <= max(len(names) / 4, 3)} for name, each in words.items()
    }


def _last_word(name: str) -> str:
    return (name_words(name) or [""])[-1]


@lru_cache(maxsize=2**14)
def _split_joined(word: str) -> tuple[str, ...]:
    """Split a word such as `custid` into the thing and its word for a key. Any other word stays whole."""
    return next((match.groups() for pattern in _JOINED_WORDS if (match := pattern.fullmatch(word))), (word,))
