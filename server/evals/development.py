"""Model-labelled cases for tuning the prompts. The reported figures come from held_out.py."""

from evals.cases import Suite, asks, call, chats, choice, function, goes_on, learns

GENERAL = Suite(
    "You are a helpful assistant.",
    [
        function(
            "get_weather",
            "Get the current weather in a city.",
            optional="unit",
            city="string: The city's name",
            unit=choice("celsius", "fahrenheit"),
        ),
        function("get_stock_price", "Get the latest price of a stock.", symbol="string: Ticker symbol"),
        function("send_email", "Send an email.", to="string", subject="string", body="string"),
        function("set_timer", "Start a countdown timer.", minutes="integer"),
    ],
    [
        asks("Do I need an umbrella in Bergen today?", call("get_weather", city="Bergen")),
        asks("Remind me in 12 minutes.", call("set_timer", minutes=12)),
        asks("Email ana@example.com to say that I am late.", call("send_email", to="ana@example.com")),
        asks("How is Tesla's stock doing?", call("get_stock_price", symbol="TSLA")),
        asks(
            "Weather in Rome and Cairo?", call("get_weather", city="Rome"), call("get_weather", city="Cairo")
        ),
        asks(
            "Set a 5 minute timer and tell me the price of NVDA.",
            call("set_timer", minutes=5),
            call("get_stock_price", symbol="NVDA"),
        ),
        chats("Hi!"),
        chats("What is the capital of Japan?", "Tokyo"),
        chats("Tell me a joke."),
        chats("What is a stock dividend?"),
        chats("What is 7 times 8?", "56"),
        chats("Thanks, that's all for today."),
        learns(
            "How warm is it in Lima?", call("get_weather", '{"temp_c": 19, "sky": "fog"}', city="Lima"), "19"
        ),
        learns("What does AAPL cost?", call("get_stock_price", "231.4", symbol="AAPL"), "231.4"),
        learns("Start a timer for 3 minutes.", call("set_timer", "started", minutes=3), "timer"),
        goes_on(
            "What's the weather in Oslo?",
            call("get_weather", "4 C, rain", city="Oslo"),
            "And in Madrid?",
            call("get_weather", city="Madrid"),
        ),
        goes_on(
            "Price of IBM?", call("get_stock_price", '{"usd": 188}', symbol="IBM"), "Great, thank you!", []
        ),
        goes_on("I live in Porto.", None, "What's the weather like here?", call("get_weather", city="Porto")),
    ],
)

LIBRARY = Suite(
    "You work at the desk of a public library. Be brief and polite.",
    [
        function("search_catalog", "Search the library's catalog for books.", query="string"),
        function("renew_loan", "Renew a borrowed item.", loan_id="string: Such as L-100"),
        function("get_fines", "Look up what a member owes.", member_id="integer"),
        function(
            "reserve_room",
            "Reserve a study room.",
            day=choice("monday", "tuesday", "wednesday", "thursday", "friday"),
            people="integer",
        ),
    ],
    [
        asks("Do you have anything on beekeeping?", call("search_catalog", query="bee")),
        asks("I need more time with L-482.", call("renew_loan", loan_id="L-482")),
        asks("Four of us want a room on Thursday.", call("reserve_room", day="thursday", people=4)),
        asks(
            "Renew L-11 and L-12 please.",
            call("renew_loan", loan_id="L-11"),
            call("renew_loan", loan_id="L-12"),
        ),
        asks(
            "Check the fines of member 77 and find books about Mars.",
            call("get_fines", member_id=77),
            call("search_catalog", query="Mars"),
        ),
        asks(
            "Find the book Dune and renew the loan that the search shows.",
            call("search_catalog", '{"title": "Dune", "loan_id": "L-55"}', query="Dune"),
            call("renew_loan", loan_id="L-55"),
        ),
        chats("Good morning, how are you?"),
        chats("Who wrote Hamlet?", "Shakespeare"),
        chats("What can you help me with?"),
        chats("Translate 'good night' into French.", "bonne nuit"),
        learns(
            "I'm member 310. Do I owe anything?",
            call("get_fines", '{"owed": "$6.50"}', member_id=310),
            "6.50",
        ),
        learns(
            "Renew L-9.",
            call("renew_loan", '{"error": "reserved by another member"}', loan_id="L-9"),
            "reserved",
        ),
        learns(
            "Find me a book on sailing.",
            call("search_catalog", '[{"title": "Wind and Water", "shelf": "K4"}]', query="sailing"),
            "Wind and Water",
        ),
        goes_on(
            "Book a room for 2 on Monday.",
            call("reserve_room", '{"room": "B7"}', day="monday", people=2),
            "Same again for Friday.",
            call("reserve_room", day="friday", people=2),
        ),
        goes_on(
            "Please renew L-70.",
            call("renew_loan", '{"due": "March 9"}', loan_id="L-70"),
            "Sorry, when is it due?",
            ["March 9"],
        ),
    ],
)

SUITES = [GENERAL, LIBRARY]
