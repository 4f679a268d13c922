"""The model-labelled cases behind the reported figures. Do not tune prompts on them."""

from evals.cases import Suite, asks, call, chats, choice, function, goes_on, learns

BANK = Suite(
    "You are Penny, the assistant in a banking app. Be friendly and keep it short.",
    [
        function("get_balance", "Returns the balance of an account.", account=choice("checking", "savings")),
        function(
            "send_money",
            "Send money to one of the customer's contacts.",
            optional="note",
            recipient="string: The contact's name",
            amount="number",
            note="string",
        ),
        function("freeze_card", "Block a card so that it cannot be used.", last_four="string: Last 4 digits"),
        function("find_branch", "Find the nearest branch and its opening hours.", location="string"),
    ],
    [
        asks("how much have i got in savings", call("get_balance", account="savings")),
        asks(
            "I owe Marta 42.50 for dinner, can you pay her?",
            call("send_money", recipient="Marta", amount=42.5),
        ),
        asks("Help, I think someone stole my card!! It ends in 7731", call("freeze_card", last_four="7731")),
        asks("any branches near Leeds station?", call("find_branch", location="Leeds")),
        asks("Hi Penny, please transfer $300 to Omar.", call("send_money", recipient="Omar", amount=300)),
        asks(
            "Show me both balances, checking and savings.",
            call("get_balance", account="checking"),
            call("get_balance", account="savings"),
        ),
        asks(
            "send 20 to Jo and 35 to Priya",
            call("send_money", recipient="Jo", amount=20),
            call("send_money", recipient="Priya", amount=35),
        ),
        chats("hiya"),
        chats("What does APR stand for?", "annual percentage"),
        chats("ok cool, have a nice weekend"),
        learns(
            "What's left in my checking account?",
            call("get_balance", '{"balance": 874.12, "currency": "USD"}', account="checking"),
            "874.12",
        ),
        learns(
            "Pay Dmitri 900.",
            call("send_money", '{"error": "insufficient funds"}', recipient="Dmitri", amount=900),
            "insufficient",
            "enough",
        ),
        learns(
            "What time does the branch in Bristol close?",
            call(
                "find_branch",
                '{"address": "8 Quay St", "opens": "9:00", "closes": "4:30 pm"}',
                location="Bristol",
            ),
            "4:30",
        ),
        goes_on(
            "Send Lena 15 dollars",
            call("send_money", '{"status": "sent"}', recipient="Lena", amount=15),
            "same for Tom pls",
            call("send_money", recipient="Tom", amount=15),
        ),
        goes_on(
            "My card ends in 2048. Is contactless safe?",
            None,
            "Hmm. Freeze it anyway.",
            call("freeze_card", last_four="2048"),
        ),
    ],
)

HELPDESK = Suite(
    "You are the IT helpdesk bot at a mid-sized company. Help employees with their requests.",
    [
        function(
            "createTicket",
            "Open a support ticket for a problem.",
            optional="priority",
            summary="string: A short description of the problem",
            priority=choice("low", "normal", "urgent"),
        ),
        function("getTicket", "Fetch a ticket's status and assignee.", ticketId="integer"),
        function("resetPassword", "Send a password reset link to a user.", username="string"),
        function(
            "checkService",
            "Check whether a service is up.",
            service=choice("vpn", "email", "wiki", "payroll"),
        ),
        function("listOutages", "List the planned maintenance windows."),
    ],
    [
        asks(
            "The 3rd floor printer keeps jamming, can you log that?", call("createTicket", summary="printer")
        ),
        asks("any news on #5512?", call("getTicket", ticketId=5512)),
        asks("forgot my password again... username is kwong", call("resetPassword", username="kwong")),
        asks("Is the VPN down or is it just me?", call("checkService", service="vpn")),
        asks("Is there any maintenance coming up?", call("listOutages")),
        asks(
            "Can you pull up tickets 101 and 230?",
            call("getTicket", ticketId=101),
            call("getTicket", ticketId=230),
        ),
        asks(
            "Reset the password for abaker, and also check if email is working.",
            call("resetPassword", username="abaker"),
            call("checkService", service="email"),
        ),
        chats("Morning! Anyone there?"),
        chats("What's the difference between RAM and storage?", "memory"),
        chats("what's the keyboard shortcut for copy on windows", "ctrl"),
        learns(
            "Who's working on ticket 884?",
            call("getTicket", '{"id": 884, "status": "open", "assignee": "Ingrid"}', ticketId=884),
            "Ingrid",
        ),
        learns(
            "My monitor flickers. Please open a ticket and tell me its number.",
            call("createTicket", '{"ticketId": 6093}', summary="monitor"),
            "6093",
        ),
        learns(
            "When's the next planned maintenance?",
            call("listOutages", '[{"service": "wiki", "when": "Saturday 02:00"}]'),
            "Saturday",
        ),
        goes_on(
            "is the wiki up?",
            call("checkService", '{"up": true}', service="wiki"),
            "how about payroll",
            call("checkService", service="payroll"),
        ),
        goes_on(
            "Check ticket 47 please",
            call("getTicket", '{"status": "closed", "assignee": "Mateo"}', ticketId=47),
            "brilliant, cheers",
            [],
        ),
    ],
)

KITCHEN = Suite(
    "You are a cooking and meal-planning assistant.",
    [
        function(
            "search_recipes",
            "Search the recipe database.",
            optional="max_minutes",
            keywords="string: A dish or ingredients",
            max_minutes="integer: The longest cooking time",
        ),
        function("get_nutrition", "Get the calories and nutrients in 100 g of a food.", food="string"),
        function("add_to_shopping_list", "Add one item to the shopping list.", item="string"),
        function(
            "plan_meal",
            "Put a dish on the weekly plan.",
            dish="string",
            day="string: Day of the week",
            meal=choice("breakfast", "lunch", "dinner"),
        ),
    ],
    [
        asks(
            "need a chicken recipe, 30 mins tops",
            call("search_recipes", keywords="chicken", max_minutes=30),
        ),
        asks("We're out of olive oil, put it on the list", call("add_to_shopping_list", item="olive oil")),
        asks(
            "Let's do lasagna for dinner on Sunday.",
            call("plan_meal", dish="lasagna", day="sun", meal="dinner"),
        ),
        asks("Look up the nutrition facts for lentils", call("get_nutrition", food="lentil")),
        asks(
            "add eggs, flour and butter to my shopping list",
            call("add_to_shopping_list", item="eggs"),
            call("add_to_shopping_list", item="flour"),
            call("add_to_shopping_list", item="butter"),
        ),
        asks(
            "Which has more calories, rice or quinoa?",
            call("get_nutrition", food="rice"),
            call("get_nutrition", food="quinoa"),
        ),
        chats("That was delicious, thank you so much!"),
        chats("Which country does sushi come from?", "Japan"),
        chats("who are you?"),
        learns(
            "how much protein is in tofu?",
            call("get_nutrition", '{"kcal": 76, "protein_g": 8.1, "fat_g": 4.8}', food="tofu"),
            "8.1",
        ),
        learns(
            "Find me a recipe with leeks.",
            call("search_recipes", '[{"title": "Welsh Cawl", "minutes": 90}]', keywords="leek"),
            "Cawl",
        ),
        learns(
            "Add milk to the shopping list.",
            call("add_to_shopping_list", "Not added: milk is already on the list.", item="milk"),
            "already",
        ),
        goes_on(
            "Search for a quick soup recipe",
            call("search_recipes", '[{"title": "Miso Soup", "minutes": 10}]', keywords="soup"),
            "Nice, plan that for Tuesday lunch.",
            call("plan_meal", dish="miso", day="tue", meal="lunch"),
        ),
        goes_on(
            "Calories in avocado?",
            call("get_nutrition", '{"kcal": 160, "fat_g": 14.7}', food="avocado"),
            "sorry, how many calories did you say?",
            ["160"],
        ),
        goes_on(
            "Put coffee on my shopping list.",
            call("add_to_shopping_list", item="coffee"),
            "oh and bananas",
            call("add_to_shopping_list", item="banana"),
        ),
    ],
)

RENTALS = Suite(
    "You answer customers of a car rental company. Use the tools for anything about bookings or prices.",
    [
        function(
            "get_quote",
            "Get the price of renting a car.",
            car_class=choice("compact", "suv", "van"),
            days="integer: Length of the rental",
        ),
        function(
            "lookup_booking", "Get the details of a booking.", reference="string: The booking reference"
        ),
        function("extend_booking", "Add days to a booking.", reference="string", extra_days="integer"),
        function(
            "request_roadside_help",
            "Send a mechanic to a customer who has broken down.",
            location="string: Where the car is",
        ),
    ],
    [
        asks("What would an SUV cost me for 5 days?", call("get_quote", car_class="suv", days=5)),
        asks(
            "I'd like to keep the car two more days. My ref is RX-4410.",
            call("extend_booking", reference="RX-4410", extra_days=2),
        ),
        asks(
            "got a flat tyre, im stuck outside Tesco in Derby",
            call("request_roadside_help", location="Derby"),
        ),
        asks("Could you bring up reservation QP-77 for me?", call("lookup_booking", reference="QP-77")),
        asks(
            "Compare the price of a compact and a van for 3 days.",
            call("get_quote", car_class="compact", days=3),
            call("get_quote", car_class="van", days=3),
        ),
        asks(
            "Look up booking AB-12, and quote me a van for 10 days.",
            call("lookup_booking", reference="AB-12"),
            call("get_quote", car_class="van", days=10),
        ),
        asks(
            "Extend both KL-1 and KL-2 by 4 days.",
            call("extend_booking", reference="KL-1", extra_days=4),
            call("extend_booking", reference="KL-2", extra_days=4),
        ),
        chats("Good afternoon, I hope you're well."),
        chats("Which side of the road do they drive on in the UK?", "left"),
        chats("Never mind, I'll sort it out later."),
        learns(
            "Where do I pick up the car for booking MN-305?",
            call(
                "lookup_booking",
                '{"car": "compact", "pickup": "Gatwick North", "days": 6}',
                reference="MN-305",
            ),
            "Gatwick",
        ),
        learns(
            "price for a compact, 2 days?",
            call("get_quote", '{"total": 118, "currency": "GBP"}', car_class="compact", days=2),
            "118",
        ),
        learns(
            "The engine died on the A9 near Perth. How soon can someone come?",
            call("request_roadside_help", "Mechanic dispatched, ETA 35 minutes", location="Perth"),
            "35",
        ),
        goes_on(
            "When does booking TT-90 end?",
            call("lookup_booking", '{"ends": "Friday"}', reference="TT-90"),
            "Can you add 3 days to it?",
            call("extend_booking", reference="TT-90", extra_days=3),
        ),
        goes_on(
            "How much is a van for 4 days?",
            call("get_quote", '{"total": 340}', car_class="van", days=4),
            "Ouch. And a compact?",
            call("get_quote", car_class="compact", days=4),
        ),
    ],
)

SUITES = [BANK, HELPDESK, KITCHEN, RENTALS]
