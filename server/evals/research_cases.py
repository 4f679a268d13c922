"""An invented coast, and model-labelled questions about it. No file answers one of them alone."""

from typing import NamedTuple


class Question(NamedTuple):
    text: str
    answer: str
    # The files that the answer rests on, in the order of the hops.
    files: tuple[str, ...]


FILES = {
    "kestrel": "The Kestrel is a passenger ferry launched in 1961. It was designed by Orla Venn.",
    "petrel": "The Petrel is a cargo ferry launched in 1974. It was designed by Hugo Marsk.",
    "skua": "The Skua is a rescue boat launched in 1988. It was designed by Ines Dovrell.",
    "venn": "Orla Venn was born in Tarsk. In her spare time she played the oboe.",
    "marsk": "Hugo Marsk was born in Yelden. In his spare time he played the banjo.",
    "dovrell": "Ines Dovrell was born in Quarn. In her spare time she played the harp.",
    "tarsk": "Tarsk is a market town on the river Imber. It is known for its plum brandy.",
    "yelden": "Yelden is a mining town on the river Sollow. It is known for its blue cheese.",
    "quarn": "Quarn is a fishing town on the river Hale. It is known for its smoked eel.",
    "salt-winter": "Salt Winter is a novel about a lighthouse keeper. It was written by Petra Lindqvar.",
    "glass-orchard": "The Glass Orchard is a novel about two sisters. It was written by Anselm Okoro.",
    "low-tide": "Low Tide Letters is a novel about a postman. It was written by Maud Ferrick.",
    "lindqvar": "Petra Lindqvar studied at Aldwick College. She first worked as a dentist.",
    "okoro": "Anselm Okoro studied at Brayle College. He first worked as a beekeeper.",
    "ferrick": "Maud Ferrick studied at Corran College. She first worked as a locksmith.",
    "aldwick": "Aldwick College opened in 1824. Its crest shows a heron.",
    "brayle": "Brayle College opened in 1871. Its crest shows a badger.",
    "corran": "Corran College opened in 1903. Its crest shows an otter.",
    "zephyr": "The Zephyr is a folding bicycle with three gears. It is made by Norvale Works.",
    "ember": "The Ember is a camping stove with two burners. It is made by Pellam Industries.",
    "lumen": "The Lumen is a diving lamp with a brass case. It is made by Ostrey Limited.",
    "norvale": "Norvale Works is based in Dunmere. It was founded by Clara Whitlow.",
    "pellam": "Pellam Industries is based in Eskby. It was founded by Tobias Renn.",
    "ostrey": "Ostrey Limited is based in Farrow. It was founded by Greta Solby.",
    "dunmere": "Dunmere has 41,000 inhabitants. Every May it holds a kite festival.",
    "eskby": "Eskby has 17,500 inhabitants. Every June it holds a puppet festival.",
    "farrow": "Farrow has 8,200 inhabitants. Every August it holds a lantern festival.",
    "gannet-light": "Gannet Light is a lighthouse of red brick. It stands on Morra Island.",
    "widow-light": "Widow Light is a lighthouse of white stone. It stands on Senn Island.",
    "morra": "Morra Island belongs to the Halloran family. Its only animals are goats.",
    "senn": "Senn Island belongs to the Ivesley family. Its only animals are rabbits.",
    "amber-cup": "The Amber Cup is a rowing race. In 2019 it was won by the Wexcombe Herons.",
    "iron-shield": "The Iron Shield is a curling contest. In 2019 it was won by the Lathom Foxes.",
    "wexcombe": "The Wexcombe Herons are coached by Dara Quill. They wear green shirts.",
    "lathom": "The Lathom Foxes are coached by Emil Strand. They wear orange shirts.",
}


def _asks(text: str, answer: str, files: str) -> Question:
    return Question(text, answer, tuple(files.split()))


# For tuning. They rest on no file that a held-out question rests on.
DEVELOPMENT = [
    _asks("Where was the designer of the Skua born?", "Quarn", "skua dovrell"),
    _asks("Who founded the company that makes the Lumen?", "Solby", "lumen ostrey"),
    _asks(
        "What is on the crest of the college where the author of Low Tide Letters studied?",
        "otter",
        "low-tide ferrick corran",
    ),
    _asks("What was the first job of the author of Low Tide Letters?", "locksmith", "low-tide ferrick"),
]

HELD_OUT = [
    _asks("Which instrument did the designer of the Kestrel play?", "oboe", "kestrel venn"),
    _asks("In which town was the designer of the Petrel born?", "Yelden", "petrel marsk"),
    _asks("Where did the author of Salt Winter study?", "Aldwick", "salt-winter lindqvar"),
    _asks("What did the author of The Glass Orchard first work as?", "beekeeper", "glass-orchard okoro"),
    _asks("Where is the maker of the Zephyr based?", "Dunmere", "zephyr norvale"),
    _asks("Who founded the maker of the Ember stove?", "Renn", "ember pellam"),
    _asks("Which family owns the island on which Gannet Light stands?", "Halloran", "gannet-light morra"),
    _asks("Which animals live on the island where Widow Light stands?", "rabbit", "widow-light senn"),
    _asks("Who coaches the team that won the Iron Shield in 2019?", "Strand", "iron-shield lathom"),
    _asks(
        "Which river runs through the birthplace of the Kestrel's designer?", "Imber", "kestrel venn tarsk"
    ),
    _asks("When did the college of The Glass Orchard's author open?", "1871", "glass-orchard okoro brayle"),
    _asks(
        "Which festival is held in the town where the Ember's maker is based?", "puppet", "ember pellam eskby"
    ),
]
