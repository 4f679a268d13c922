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

SHOP = Suite(
    "You are the support assistant of an online shop. Answer in one sentence.",
    [
        function("track_order", "Get the delivery status of an order.", order_id="string: The order number"),
        function("cancel_order", "Cancel an order.", optional="reason", order_id="string", reason="string"),
        function(
            "find_products",
            "Search the shop's products.",
            optional="max_price",
            query="string: What to look for",
            max_price="number: In dollars",
        ),
        function("add_to_cart", "Put a product in the cart.", sku="string", quantity="integer"),
    ],
    [
        asks("Where is my order A1042?", call("track_order", order_id="A1042")),
        asks("Please cancel order B77, I bought it by mistake.", call("cancel_order", order_id="B77")),
        asks("Show me headphones under $80.", call("find_products", query="headphones", max_price=80)),
        asks("Add three of SKU-551 to my cart.", call("add_to_cart", sku="551", quantity=3)),
        asks("Do you sell garden hoses?", call("find_products", query="hose")),
        asks("Has C300 shipped yet?", call("track_order", order_id="C300")),
        asks(
            "Track orders D1 and D2.", call("track_order", order_id="D1"), call("track_order", order_id="D2")
        ),
        asks(
            "Cancel order E5 and look for a desk lamp.",
            call("cancel_order", order_id="E5"),
            call("find_products", query="lamp"),
        ),
        asks(
            "Put 2 of SKU-10 and 5 of SKU-20 in my cart.",
            call("add_to_cart", sku="10", quantity=2),
            call("add_to_cart", sku="20", quantity=5),
        ),
        chats("Hello there."),
        chats("Are you a robot?"),
        chats("How many days are in a week?", "7", "seven"),
        chats("You have been very helpful, goodbye."),
        learns(
            "When will order F81 arrive?",
            call("track_order", '{"status": "in transit", "arrives": "Tuesday"}', order_id="F81"),
            "Tuesday",
        ),
        learns(
            "How much is a kettle?",
            call("find_products", '[{"name": "Steel kettle", "price": 34.99}]', query="kettle"),
            "34.99",
        ),
        learns(
            "Cancel order G9.",
            call("cancel_order", '{"error": "The order has already shipped."}', order_id="G9"),
            "shipped",
        ),
        learns("Who is delivering order H12?", call("track_order", "Carrier: DHL", order_id="H12"), "DHL"),
        goes_on(
            "What is the status of order J40?",
            call("track_order", '{"status": "delayed"}', order_id="J40"),
            "Then cancel it.",
            call("cancel_order", order_id="J40"),
        ),
        goes_on(
            "Find me a yoga mat.",
            call("find_products", '[{"name": "Cork mat", "sku": "SKU-808"}]', query="yoga"),
            "Add two of those to my cart.",
            call("add_to_cart", sku="808", quantity=2),
        ),
        goes_on("Track order K3.", call("track_order", "Delivered", order_id="K3"), "Perfect, thanks.", []),
    ],
)

HOME = Suite(
    "You control a smart home. Keep your answers short.",
    [
        function("set_light", "Turn a room's light on or off.", room="string", state=choice("on", "off")),
        function("set_thermostat", "Set the target temperature.", degrees="number: Celsius"),
        function(
            "read_sensor",
            "Read a sensor in a room.",
            room="string",
            sensor=choice("temperature", "humidity", "motion"),
        ),
        function("play_music", "Play a song, an artist or a genre.", query="string"),
        function("lock_doors", "Lock all the doors."),
    ],
    [
        asks("Switch off the kitchen light.", call("set_light", room="kitchen", state="off")),
        asks("Make it 21.5 degrees in here.", call("set_thermostat", degrees=21.5)),
        asks("Put on some Miles Davis.", call("play_music", query="Miles Davis")),
        asks("Lock up the house.", call("lock_doors")),
        asks("How humid is the cellar?", call("read_sensor", room="cellar", sensor="humidity")),
        asks("It's too dark in the study.", call("set_light", room="study", state="on")),
        asks(
            "Turn on the lights in the hall and the garage.",
            call("set_light", room="hall", state="on"),
            call("set_light", room="garage", state="on"),
        ),
        asks(
            "Lock the doors and set the heating to 17.",
            call("lock_doors"),
            call("set_thermostat", degrees=17),
        ),
        asks(
            "Play jazz and turn the bedroom light off.",
            call("play_music", query="jazz"),
            call("set_light", room="bedroom", state="off"),
        ),
        chats("Good evening!"),
        chats("Which planet is closest to the sun?", "Mercury"),
        chats("Write a two-line poem about autumn."),
        chats("What does the word humidity mean?", "water", "moisture"),
        learns(
            "What's the temperature in the attic?",
            call("read_sensor", '{"value": 27.5}', room="attic", sensor="temperature"),
            "27.5",
        ),
        learns(
            "Check the humidity in the bathroom.",
            call("read_sensor", "68%", room="bathroom", sensor="humidity"),
            "68",
        ),
        learns("Lock the doors.", call("lock_doors", "Failed: the patio door is open."), "patio"),
        learns(
            "Play something by Adele.",
            call("play_music", '{"now_playing": "Skyfall"}', query="Adele"),
            "Skyfall",
        ),
        goes_on(
            "Turn on the porch light.",
            call("set_light", room="porch", state="on"),
            "Actually, turn it off again.",
            call("set_light", room="porch", state="off"),
        ),
        goes_on(
            "What is the temperature in the nursery?",
            call("read_sensor", "18", room="nursery", sensor="temperature"),
            "And the humidity?",
            call("read_sensor", room="nursery", sensor="humidity"),
        ),
        goes_on("My favourite band is Queen.", None, "Play them for me.", call("play_music", query="Queen")),
    ],
)

TRAVEL = Suite(
    "You are a travel agent's assistant. Be concise.",
    [
        function(
            "search_flights",
            "Find flights between two cities.",
            origin="string: City of departure",
            destination="string: City of arrival",
            date="string: YYYY-MM-DD",
        ),
        function("book_hotel", "Book a hotel room.", city="string", nights="integer"),
        function(
            "convert_currency",
            "Convert money at today's rate.",
            amount="number",
            source="string: Currency code",
            target="string: Currency code",
        ),
        function("flight_status", "Get the live status of a flight.", flight="string: Flight number"),
    ],
    [
        asks(
            "Find flights from Dublin to Vienna on 2027-05-14.",
            call("search_flights", origin="Dublin", destination="Vienna", date="2027-05-14"),
        ),
        asks(
            "I must get to Athens from Berlin on 3 June 2027.",
            call("search_flights", origin="Berlin", destination="Athens", date="2027-06-03"),
        ),
        asks("Get me a hotel in Kyoto for four nights.", call("book_hotel", city="Kyoto", nights=4)),
        asks(
            "What is 250 euros in US dollars?",
            call("convert_currency", amount=250, source="EUR", target="USD"),
        ),
        asks("Is BA117 on time?", call("flight_status", flight="BA117")),
        asks(
            "I'd like to stay a week in Lisbon, please book it.", call("book_hotel", city="Lisbon", nights=7)
        ),
        asks(
            "Check flights LH400 and AF22 for me.",
            call("flight_status", flight="LH400"),
            call("flight_status", flight="AF22"),
        ),
        asks(
            "Book 2 nights in Prague and 3 nights in Krakow.",
            call("book_hotel", city="Prague", nights=2),
            call("book_hotel", city="Krakow", nights=3),
        ),
        asks(
            "Convert 90 GBP to CHF, and book one night in Zurich.",
            call("convert_currency", amount=90, source="GBP", target="CHF"),
            call("book_hotel", city="Zurich", nights=1),
        ),
        chats("Hey, nice to meet you."),
        chats("What language is spoken in Brazil?", "Portuguese"),
        chats("Give me one tip against jet lag."),
        chats("In which city is the Eiffel Tower?", "Paris"),
        learns(
            "Which gate does KL605 leave from?",
            call("flight_status", '{"status": "boarding", "gate": "E19"}', flight="KL605"),
            "E19",
        ),
        learns(
            "Convert 40 USD to JPY.",
            call("convert_currency", '{"result": 612}', amount=40, source="USD", target="JPY"),
            "612",
        ),
        learns(
            "Book 2 nights in Seville and give me the confirmation code.",
            call("book_hotel", '{"confirmation": "ZX93K"}', city="Seville", nights=2),
            "ZX93K",
        ),
        learns("Is UA9 delayed?", call("flight_status", "Delayed by 45 minutes", flight="UA9"), "45"),
        goes_on(
            "Change 100 USD into EUR.",
            call("convert_currency", "92.1", amount=100, source="USD", target="EUR"),
            "What about 350?",
            call("convert_currency", amount=350, source="USD", target="EUR"),
        ),
        goes_on(
            "Book 5 nights in Hanoi.",
            call("book_hotel", '{"hotel": "Lotus Inn"}', city="Hanoi", nights=5),
            "What was the hotel's name again?",
            ["Lotus"],
        ),
        goes_on(
            "Status of QF1?",
            call("flight_status", "Landed", flight="QF1"),
            "And QF2?",
            call("flight_status", flight="QF2"),
        ),
    ],
)

# Its arguments have to be invented.
ANALYST = Suite(
    "You are a research assistant.",
    [
        function(
            "code_interpreter",
            "Run Python code to calculate, analyse data or draw charts. Print what you need to see.",
            code="string",
        ),
        function("web_search", "Search the web for current information.", query="string"),
        function("save_note", "Save a note for later.", text="string"),
    ],
    [
        asks("What is the 40th Fibonacci number? Work it out.", call("code_interpreter", code="print")),
        asks("Plot a sine wave.", call("code_interpreter", code="sin")),
        asks("who won last night's champions league game", call("web_search", query="league")),
        asks("jot down that the deadline moved to May", call("save_note", text="May")),
        chats("yo"),
        chats("no worries, talk tomorrow"),
        chats("What is the opposite of cold?", "hot", "warm"),
        learns("Compute 3 to the power of 21.", call("code_interpreter", "10460353203", code="21"), "353"),
        learns(
            "What's the latest news on the Artemis mission?",
            call(
                "web_search",
                '[{"title": "Launch slips to October", "url": "https://example.com/a"}]',
                query="Artemis",
            ),
            "October",
        ),
        goes_on(
            "Search for the current mayor of Lyon.",
            call("web_search", "Grégory Doucet is the mayor of Lyon.", query="Lyon"),
            "save that for me",
            call("save_note", text="Doucet"),
        ),
        goes_on(
            "Note: buy stamps.",
            call("save_note", text="stamps"),
            "another one: call the vet",
            call("save_note", text="vet"),
        ),
    ],
)

SUITES = [GENERAL, LIBRARY, SHOP, HOME, TRAVEL, ANALYST]
