from dataclasses import dataclass
from string import Template

QUESTION = Template("Which shop wrote this receipt? $text")


@dataclass
class Style:
    tone: str = "plain"

    def system(self):
        return f"Answer in {self.tone} words."
